package proc

import "bytes"

// Lines is a writer that hands over each whole line, without its newline.
type Lines struct {
	Each    func(line string)
	partial []byte
}

func (l *Lines) Write(text []byte) (int, error) {
	lines := bytes.Split(append(l.partial, text...), []byte("\n"))
	l.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		l.Each(string(line))
	}
	return len(text), nil
}
