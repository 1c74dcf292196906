package localcloud

import "sync"

type pacer struct {
	caller Caller
	turn   sync.Mutex
	pause  func(Call)
}

// Pace takes a caller's writes one at a time, until the returned function is called.
// After each that makes an event, pause runs before the next is let in.
func (c *Cloud) Pace(caller Caller, pause func(Call)) (stop func()) {
	c.pacer.Store(&pacer{caller: caller, pause: pause})
	return func() { c.pacer.Store(nil) }
}

// takeTurn waits until the call may go on, and returns what to run once it is carried out.
func (c *Cloud) takeTurn(call Call) (release func()) {
	p := c.pacer.Load()
	if p == nil || p.caller != call.Caller || !call.Writes() {
		return func() {}
	}
	p.turn.Lock()
	return func() {
		defer p.turn.Unlock()
		if call.isTrailed() {
			p.pause(call)
		}
	}
}
