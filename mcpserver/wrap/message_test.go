package wrap

import (
	"strings"
	"testing"
)

func TestOnlyTheLineEndIsFreeOfTheLimit(t *testing.T) {
	for returns, want := range map[int]int{maxLine: 0, maxLine + 1: 1} {
		refused := 0
		readLines(strings.NewReader(strings.Repeat("\r", returns)+"\r\n"), func([]byte) {}, func(*skimmer) { refused++ })
		if refused != want {
			t.Errorf("a line of %d carriage returns was refused %d times", returns, refused)
		}
	}
}
