// Keeps the only pointers to 200 native blocks in the Go heap, and loses 200 others.
package main

// #include <stdlib.h>
// __attribute__((noinline)) void* keep_block(void) { return calloc(1, 64); }
// __attribute__((noinline)) void* lose_block(void) { return calloc(1, 32); }
import "C"

import "unsafe"

var blocks []unsafe.Pointer

func main() {
	for range 200 {
		blocks = append(blocks, C.keep_block())
		C.lose_block()
	}
}
