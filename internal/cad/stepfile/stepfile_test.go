package stepfile

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func step(entities string) []byte {
	return []byte("ISO-10303-21;\nHEADER;\nFILE_NAME('#9 /*');\nENDSEC;\nDATA;\n#1=POINT('it''s #9', #0); /* #9 ' */\n" + entities + "\nENDSEC;\nEND-ISO-10303-21;\n")
}

// chain repeats a record in which %[1]d is a number and %[2]d the one before.
func chain(record string, n int) (entities string) {
	for i := 2; i < n; i++ {
		entities += fmt.Sprintf(record, i, i-1)
	}
	return entities
}

var documents = map[string]string{
	`#2=DOCUMENT_FILE('old a.stp','',$,#1);#3=EXTERNAL_SOURCE(IDENTIFIER('parts'));#4=APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT('a.stp',#1,#3,(#2));`: "a.stp|parts/a.stp|old a.stp",
	`#2 = dcmfl('','a.stp');#3=EXTSRC(IDENTIFIER('b.stp'));#4= /* ( */ APPLIED_EXTERNAL_IDENTIFICATION_ASSIGNMENT('',#1,#3,(#2));`:                     "b.stp|a.stp",
	`#2=DOCUMENT('7','a.stp','',#1);#3=PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS('','',#1,#1,(#2));#4=DOCUMENT('8','unused.stp');`:                  "a.stp",
	"#2=DOCUMENT_FILE('..\\\\l''\\X\\E9t\\S\\i\r\n\\X2\\4E2D\\X0\\.stp','');":                                                                          `..\l'été中.stp`,
}

func TestDocumentsAreFoundAndRenamed(t *testing.T) {
	for entities, want := range documents {
		f, err := Parse(t.Context(), step(entities))
		if err != nil || len(f.Documents) != 1 || strings.Join(f.Documents[0].Names, "|") != want {
			t.Fatalf("%s: got %v, %v", entities, f, err)
		}
		if text := string(f.Renamed(map[*Document]string{f.Documents[0]: "copy"})); strings.Contains(text, ".stp") || !strings.Contains(text, "'copy'") {
			t.Errorf("renamed, it is %s", text)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for entities, says := range map[string]string{
		"#2=A(#3);":                            "refers to #3",
		"#2=TRIMMED_CURVE(#3);#3=(B() C(#2));": "cycle: an entity is defined by itself, at #2 (TRIMMED_CURVE)",
		"#2=P();#3=NAUO('',#1,#2);#4=" + occurrence + "('',#2,#1);":                        "cycle: an assembly contains itself",
		chain("#%d=A(#%d);", 1100):                                                         "more than 1000 deep",
		chain("#%[1]d=P();#10%[1]d=NAUO(#%[1]d,#%[2]d);#20%[1]d=NAUO(#%[1]d,#%[2]d);", 40): "more than 100000 occurrences",
		"#2=A" + strings.Repeat("(", 99):                                                   "brackets nest",
	} {
		if _, err := Parse(t.Context(), step(entities)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
	styled := step("#2=REPRESENTATION((#3));#3=STYLED_ITEM((#4));#4=PRESENTATION_STYLE_BY_CONTEXT(#2);")
	if _, err := Parse(t.Context(), styled); err != nil {
		t.Errorf("a style that names its context: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Parse(ctx, styled); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// FuzzSTEP demands that a file whose documents have lost their names has none.
func FuzzSTEP(f *testing.F) {
	for entities := range documents {
		f.Add(entities + "#8=NAUO('',#1,#2);")
	}
	f.Fuzz(func(t *testing.T, entities string) {
		file, err := Parse(t.Context(), step(entities))
		if err != nil {
			return
		}
		if again, err := Parse(t.Context(), file.Renamed(nil)); err == nil && len(again.Documents) > 0 {
			t.Errorf("it still names %v", again.Documents[0])
		}
	})
}
