package diff

import (
	"slices"
	"strings"
	"testing"
)

func TestLongLinesAreCutAroundTheirChange(t *testing.T) {
	same := strings.Repeat("é", 1000)
	lines, _ := Brief("@@ -1 +1 @@\n-" + same + "old" + same + "\n\\ No newline at end of file\n+" + same + "new" + same + "\n")
	if len(lines) != 4 || !strings.HasPrefix(lines[1], "-…é") || !strings.Contains(lines[1], "éoldé") || !strings.Contains(lines[3], "énewé") || len(lines[3]) > 2*maxWidth {
		t.Errorf("%q", lines)
	}
}

func TestRewrittenFileShowsBothHalves(t *testing.T) {
	lines, omitted := Brief("@@ -1,500 +1,500 @@\n" + strings.Repeat("-old\n", 500) + strings.Repeat("+new\n", 500) + " last\n")
	want := []string{"@@ -1,500 +1,500 @@", "-old", "-… and 401 more lines", "+new", "+… and 401 more lines"}
	if len(lines) > maxLines+2 || omitted != 1 || !slices.Equal(slices.Compact(lines), want) {
		t.Errorf("%q and %d more", lines, omitted)
	}
}
