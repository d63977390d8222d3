package lab

import "github.com/picket-ha/picket/internal/group"

// OpenHTTP gives a picket process an HTTP port from its next start on, and
// returns its address. It must not overlap other calls on the lab.
func (p *Process) OpenHTTP() (group.Addr, error) {
	addr, err := p.lab.Reserve()
	if err != nil {
		return addr, err
	}
	addr.Host = p.Addr.Host
	line := "http-listen " + addr.String()
	p.config = append(p.config, line)
	return addr, p.AppendConfig(line)
}

// Reserve returns a free loopback address, which no other lab takes while this
// one is open. It must not overlap other calls on the lab.
func (l *Lab) Reserve() (group.Addr, error) {
	port, lock, err := reservePort()
	if err != nil {
		return group.Addr{}, err
	}
	l.ports = append(l.ports, lock)
	return group.Addr{Host: loopbackIP, Port: port}, nil
}
