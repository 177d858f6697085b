// Exercises cgo allocation and the runtime's SIGSEGV handler on many goroutines. Then calls read_value.
package main

// #include <stdlib.h>
// int read_value(void);
import "C"

import (
	"fmt"
	"sync"
	"sync/atomic"
)

var nilPointer *int

func main() {
	var group sync.WaitGroup
	var recoveredCount atomic.Int32
	for range 200 {
		group.Go(func() {
			defer func() {
				if recover() != nil {
					recoveredCount.Add(1)
				}
			}()
			C.free(C.malloc(64))
			*nilPointer = 1
		})
	}
	group.Wait()
	fmt.Println(recoveredCount.Load())
	fmt.Println(C.read_value())
}
