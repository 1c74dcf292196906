package kops

import "errors"

// Unreadable says why a part of the spec could not be understood, and is empty if it could.
// Only one kind needs such a part, so it is that kind's error, and stops no other.
type Unreadable string

func unreadable(err error) Unreadable {
	if err == nil {
		return ""
	}
	return Unreadable(err.Error())
}

// Err returns the error, or nil.
func (u Unreadable) Err() error {
	if u == "" {
		return nil
	}
	return errors.New(string(u))
}
