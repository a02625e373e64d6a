package spec

// A builder on OpenStack cannot borrow the port or the floating IP of the machine that it bakes for. It gets its own on the same
// network. Only the cloud knows which network that is, so these values stand in for its name.
const (
	// NetworkOfPort, followed by a port's name or ID, is a value for Network.Existing.
	NetworkOfPort = "/port/"
	// NetworkOfAddress, followed by a floating IP's address, is a value for Server.FloatingNetwork.
	NetworkOfAddress = "/address/"
	// OnlyExternalNetwork is a value for Server.FloatingNetwork.
	OnlyExternalNetwork = "/external"
)
