package server

import "testing"

func TestAReservedPortGoesToNoOneElse(t *testing.T) {
	reserved := map[int]bool{}
	for range 10 {
		for _, port := range reservePorts() {
			reserved[port] = true
		}
	}
	// Linux picks from about 7,000 ports. If the ports were not reserved, this loop would get one of them about twenty times.
	for range 5000 {
		listener, err := listen(0)
		if err != nil {
			t.Fatal(err)
		}
		if listener.Close(); reserved[portOf(listener)] {
			t.Fatalf("port %d was given out again", portOf(listener))
		}
	}
}
