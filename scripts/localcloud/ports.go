package localcloud

import (
	"errors"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
)

// Ports are taken from below the range that the system hands out, where any connection could take one before its server listens.
const firstPort, lastPort, blockSize = 12_000, 32_000, 250

// portBlock is a run of ports that no other local cloud on the machine hands out, for as long as this program listens on its first.
type portBlock struct {
	first int
	claim net.Listener
	tried atomic.Int64
}

var ownBlock = sync.OnceValues(claimBlock)

func claimBlock() (*portBlock, error) {
	for first := firstPort; first < lastPort; first += blockSize {
		if claim, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(first)); err == nil {
			return &portBlock{first: first, claim: claim}, nil
		}
	}
	return nil, errors.New("no block of ports is free")
}

// freePort never listens to find out. A program that is being started holds a copy of every open
// socket for a moment, so a closed listener would still answer in the place of the port's server.
func freePort() (string, error) {
	block, err := ownBlock()
	if err != nil {
		return "", err
	}
	for range blockSize {
		port := strconv.Itoa(block.first + 1 + int(block.tried.Add(1)%(blockSize-1)))
		if !listensOn(port) {
			return port, nil
		}
	}
	return "", errors.New("no port is free")
}

func listensOnAll(ports []string) bool {
	for _, port := range ports {
		if !listensOn(port) {
			return false
		}
	}
	return true
}

func listensOn(port string) bool {
	connection, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err == nil {
		_ = connection.Close()
	}
	return err == nil
}
