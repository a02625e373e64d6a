package stack

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/ipv4"
)

type parser func(string) (reflect.Value, error)

func parserOf[T any](parse func(string) (T, error)) parser {
	return func(text string) (reflect.Value, error) {
		value, err := parse(text)
		return reflect.ValueOf(value), err
	}
}

// parsers parse the text exactly as it was written. They ignore the type that YAML would give it.
var parsers = map[reflect.Type]parser{
	reflect.TypeFor[int]():             parserOf(parseInt),
	reflect.TypeFor[float64]():         parserOf(parseFloat),
	reflect.TypeFor[bool]():            parserOf(parseBool),
	reflect.TypeFor[Size]():            parserOf(parseSize),
	reflect.TypeFor[time.Duration]():   parserOf(parseDuration),
	reflect.TypeFor[MAC]():             parserOf(parseMAC),
	reflect.TypeFor[FileMode]():        parserOf(parseMode),
	reflect.TypeFor[netip.Addr]():      parserOf(parseAddress),
	reflect.TypeFor[netip.Prefix]():    parserOf(parseCIDR),
	reflect.TypeFor[AddressRange]():    parserOf(parseRange),
	reflect.TypeFor[AddressOrSubnet](): parserOf(parseAddressOrSubnet),
	reflect.TypeFor[BootVolume]():      parserOf(parseBootVolume),
}

// parseScalar parses text as a value of type t, and checks it against f's rules.
func parseScalar(text string, t reflect.Type, f field) (reflect.Value, error) {
	parse := parsers[t]
	if parse == nil {
		text, err := parseText(text, f)
		return reflect.ValueOf(text).Convert(t), err
	}
	if len(text) > maxLine {
		return reflect.Value{}, errors.New("is far too long")
	}
	value, err := parse(strings.TrimSpace(text))
	switch {
	case err != nil:
		return value, fmt.Errorf("%q %w", truncate(text), err)
	case f.is == "positive" && value.IsZero():
		return value, errors.New("must be more than 0")
	case t.Kind() != reflect.Int || value.Int() >= int64(f.min) && value.Int() <= int64(f.max):
		return value, nil
	case f.min == f.max:
		return value, fmt.Errorf("%d is not supported: this release of Drover reads only version %d", value.Int(), f.min)
	}
	return value, fmt.Errorf("must be from %d to the limit of %d, not %d", f.min, f.max, value.Int())
}

func parseText(text string, f field) (string, error) {
	if len(f.oneOf) > 0 {
		word := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "_", "-")
		if !slices.Contains(f.oneOf, word) {
			return "", fmt.Errorf("must be one of %s, not %q", strings.Join(f.oneOf, ", "), truncate(text))
		}
		return word, nil
	}
	switch f.is {
	case "public key":
		text = strings.TrimSpace(text)
	case "domain":
		text = strings.TrimSuffix(strings.ToLower(text), ".")
	case "sha256":
		text = strings.TrimPrefix(strings.ToLower(text), "sha256:")
	}
	return text, rules[f.is].check(text)
}

var (
	// wholeNumber accepts 1.0 and 1.00, but not 1.000, where the point may be a thousands separator.
	wholeNumber = regexp.MustCompile(`^([+-]?\d+(?:_\d+)*)(?:\.00?)?$`)
	quantity    = regexp.MustCompile(`^(\d+(?:_\d+)*(?:\.\d+)?|\.\d+)[\s\x{a0}\x{202f}]*([a-zµ]*)[\s\x{a0}]*`)
	sizeUnit    = regexp.MustCompile(`^(?:([kmgt])(?:i?b|i)?|b|bytes?)$`)
	thousands   = regexp.MustCompile(`(?i)^[1-9]\d{0,2}\.\d{3}[^\dgt]*$`)
	errComma    = errors.New("has a comma: use a point for decimals, and no thousands separator")
)

func parseInt(text string) (int, error) {
	if parts := wholeNumber.FindStringSubmatch(text); parts != nil {
		if n, err := strconv.Atoi(strings.ReplaceAll(parts[1], "_", "")); err == nil {
			return n, nil
		}
		return 0, errors.New("is too large")
	}
	return 0, errors.New("is not a whole number in plain digits, such as 1500")
}

func parseFloat(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) || n < 0 {
		return 0, errors.New("is not a number of 0 or more, such as 0.5")
	}
	return n, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New("is neither true nor false")
}

// cutQuantity parses a number and its unit at the start of text, and returns the remaining text.
func cutQuantity(text string) (number float64, unit, rest string, ok bool) {
	parts := quantity.FindStringSubmatch(text)
	if parts == nil {
		return 0, "", text, false
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(parts[1], "_", ""), 64)
	return number, parts[2], text[len(parts[0]):], err == nil
}

// parseSize treats every unit as binary (1 GB is 1 GiB), as QEMU does. It rounds up to a whole MiB, as libvirt does for memory.
func parseSize(text string) (Size, error) {
	number, unit, rest, ok := cutQuantity(strings.ToLower(text))
	parts := sizeUnit.FindStringSubmatch(unit)
	switch {
	case strings.Contains(text, ","):
		return 0, errComma
	case thousands.MatchString(text):
		return 0, errors.New("is ambiguous, because the point may be a thousands separator: write it without the point")
	case ok && unit == "" && rest == "":
		return 0, errors.New("needs a unit, such as MiB or GiB")
	case !ok || rest != "" || parts == nil:
		return 0, errors.New("is not a size, such as 512MiB or 4GiB")
	}
	if parts[1] != "" {
		number = math.Ldexp(number, 10*(1+strings.Index("kmgt", parts[1])))
	}
	if number < 1<<20 || number > 1<<50 {
		return 0, errors.New("is outside the range from 1MiB to 1024TiB")
	}
	return Size(math.Ceil(number/(1<<20))) << 20, nil
}

var timeUnits = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
}

func parseDuration(text string) (time.Duration, error) {
	const longest = 24 * 24 * time.Hour // HAProxy counts milliseconds in 31 bits
	if strings.Contains(text, ",") {
		return 0, errComma
	}
	var total float64
	for rest, first := strings.ToLower(text), true; first || rest != ""; first = false {
		number, unit, after, ok := cutQuantity(rest)
		switch {
		case ok && unit == "" && after == "" && number > 0:
			return 0, errors.New("needs a unit, such as s, m or h")
		case !ok || timeUnits[unit] == 0 && (unit != "" || after != ""):
			return 0, errors.New("is not a duration, such as 90s, 15m or 1h30m")
		}
		total, rest = total+number*float64(timeUnits[unit]), after
	}
	if total > float64(longest) {
		return 0, errors.New("is longer than the limit of 24 days")
	}
	return time.Duration(total).Round(time.Millisecond), nil
}

func parseMAC(text string) (MAC, error) {
	mac, err := net.ParseMAC(text)
	switch {
	case err != nil || len(mac) != 6:
		return "", errors.New("is not a MAC address, such as 52:54:00:12:34:56")
	case mac[0]&1 != 0:
		return "", errors.New("is a multicast address: make its first byte even, such as 52")
	case mac[0] == 0xfe || mac.String() == "00:00:00:00:00:00":
		return "", errors.New("is reserved: start it with 52:54:00")
	}
	return MAC(mac.String()), nil
}

func parseMode(text string) (FileMode, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	if err != nil {
		return 0, errors.New("is not a mode in octal, such as 0644")
	}
	return FileMode(mode), nil
}

func parseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		return netip.Addr{}, errors.New("is not an IP address, such as 10.17.0.5, with no prefix length and no leading zeros")
	}
	return address.Unmap(), nil
}

func parseCIDR(text string) (netip.Prefix, error) {
	cidr, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !cidr.Addr().Is4():
		return cidr, errors.New("is not an IPv4 subnet, such as 10.17.0.0/24")
	case cidr != cidr.Masked():
		return cidr, fmt.Errorf("is not the start of its subnet: did you mean %s?", cidr.Masked())
	}
	return cidr, nil
}

func parseAddressOrSubnet(text string) (AddressOrSubnet, error) {
	if strings.Contains(text, "/") {
		subnet, err := parseCIDR(text)
		return AddressOrSubnet{subnet}, err
	}
	address, err := parseAddress(text)
	return AddressOrSubnet{netip.PrefixFrom(address, address.BitLen())}, err
}

func parseRange(text string) (AddressRange, error) {
	if strings.Contains(text, "/") {
		cidr, err := parseCIDR(text)
		if err != nil {
			return AddressRange{}, err
		}
		return AddressRange{cidr.Addr(), ipv4.Add(cidr.Addr(), ipv4.Size(cidr)-1)}, nil
	}
	from, to, isRange := strings.Cut(strings.ReplaceAll(text, "–", "-"), "-")
	if !isRange {
		to = from
	}
	first, err1 := parseAddress(strings.TrimSpace(from))
	last, err2 := parseAddress(strings.TrimSpace(to))
	if err1 != nil || err2 != nil || last.Less(first) {
		return AddressRange{}, errors.New("is not an address, an ascending range such as 10.17.0.2-10.17.0.9, or a subnet")
	}
	return AddressRange{first, last}, nil
}
