// Dies in the way that its argument names.
package main

// __attribute__((noinline)) static int parse(volatile int* text) { return *text; }
// static int enter(int* text) { return parse(text) + 1; }
import "C"
import "os"

//go:noinline
func follow(pointer *int) int { return *pointer }

//go:noinline
func reject() { panic("rejected") }

func survive() {
	defer func() { recover() }()
	follow(nil)
}

func main() {
	survive()
	switch os.Args[1] {
	case "cgo":
		C.enter(nil)
	case "nil":
		follow(nil)
	default:
		reject()
	}
}
