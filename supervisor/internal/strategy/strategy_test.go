package strategy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestSecurityPageHasTheTable(t *testing.T) {
	var table strings.Builder
	for i, row := range Table {
		operation, where := string(row.Operation), "always"
		if i > 0 && Table[i-1].Operation == row.Operation {
			operation, where = "", "otherwise"
		}
		if row.MinABI > 0 {
			where = fmt.Sprintf("Landlock ABI %d or later", row.MinABI)
		}
		fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", operation, cmp.Or(string(row.If), where), row.Actor, row.IfRaced)
	}
	page, err := os.ReadFile("../../../docs/security.md")
	if err != nil || !strings.Contains(string(page), "|---|\n"+table.String()+"\n") {
		t.Errorf("docs/security.md (%v) must have this table:\n%s", err, table.String())
	}
}

func TestEveryOperationHasARowOnTheBarestMachine(t *testing.T) {
	cause := errors.New("the cause")
	choice := Choose(Machine{WhyNot: map[Condition]error{Notification: cause, CopySockets: cause}})
	for _, row := range Table {
		if choice.Actor(row.Operation) == "" || row.MinABI > 0 && row.If != "" {
			t.Errorf("%s has no last row, or one with two conditions, which the page cannot show", row.Operation)
		}
	}
	if weaker := strings.Join(choice.Weaker(), "\n"); strings.Count(weaker, "checked only") != 3 || strings.Count(weaker, "(the cause)") != 2 {
		t.Errorf("it warns:\n%s", weaker)
	}
	if best := Choose(Machine{LandlockABI: 1, Holds: map[Condition]bool{Notification: true, CopySockets: true}}); best.Weaker() != nil {
		t.Errorf("ABI 1 warns: %v", best.Weaker())
	}
}
