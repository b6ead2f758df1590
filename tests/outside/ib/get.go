// Gets the description of the switch next to this host, through the device file and without cgo.
// Each of 8 goroutines does so 200 times, while Go's runtime sends its signals.
package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

const (
	registerAgent2 = 0xc0281b04
	headerLen      = 64
	directedRoute  = 0x81
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func register(device *os.File) (agent uint32) {
	request := struct {
		id, qp         uint32
		class, version uint8
		rest           [30]byte
	}{class: directedRoute, version: 1}
	raw, err := device.SyscallConn()
	must(err)
	must(raw.Control(func(fd uintptr) {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, fd, registerAgent2, uintptr(unsafe.Pointer(&request))); errno != 0 {
			log.Fatal(errno)
		}
	}))
	return request.id
}

func describe(device *os.File, agent uint32, tid uint32) string {
	message := make([]byte, headerLen+256)
	binary.LittleEndian.PutUint32(message, agent)
	binary.LittleEndian.PutUint32(message[8:], 10000) // The timeout.
	binary.BigEndian.PutUint16(message[28:], 0xffff)  // The LID.
	smp := message[headerLen:]
	copy(smp, []byte{1, directedRoute, 1, 1, 0, 0, 0, 1})
	binary.BigEndian.PutUint32(smp[12:], tid)
	binary.BigEndian.PutUint16(smp[16:], 0x10)       // NodeDescription.
	binary.BigEndian.PutUint32(smp[32:], 0xffffffff) // DrSLID and DrDLID.
	smp[129] = 1
	_, err := device.Write(message)
	must(err)
	_, err = device.Read(message)
	must(err)
	if status, got := binary.LittleEndian.Uint32(message[4:]), binary.BigEndian.Uint32(smp[12:]); status != 0 || got != tid {
		log.Fatalf("request %d: status %d, TID %d", tid, status, got)
	}
	return string(bytes.TrimRight(smp[64:128], "\x00"))
}

func main() {
	entries, err := os.ReadDir("/dev/infiniband")
	must(err)
	for _, entry := range entries {
		if entry.Type()&os.ModeCharDevice == 0 {
			log.Fatalf("%s is no character device", entry.Name())
		}
	}
	go func() {
		for {
			runtime.GC()
		}
	}()
	descriptions := make(chan string)
	for i := 0; i < 8; i++ {
		go func() {
			device, err := os.OpenFile("/dev/infiniband/umad0", os.O_RDWR, 0)
			must(err)
			agent, description := register(device), ""
			for tid := uint32(1); tid <= 200; tid++ {
				description = describe(device, agent, tid)
			}
			descriptions <- description
		}()
	}
	for i := 0; i < 8; i++ {
		fmt.Println(<-descriptions)
	}
}
