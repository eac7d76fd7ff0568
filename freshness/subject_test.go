package freshness

import (
	"fmt"
	"testing"
)

func TestName(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"Travel policy 2023", "Travel Policy (March 2025)", true},
		{"Handbook v2.1", "Handbook, version 3 FINAL", true},
		{"handbook_2023-04-01.pdf", "Copy of handbook (2).docx", true},
		{"handbook-2023", "Handbook, 2nd edition", true},
		{"Q3 2024 report", "Q3 2024 Report", true},
		{"Leave in Germany", "Leave in France", false},
		{"Handbook of 4th of May", "New handbook of 1st of June", true},
		{"Fire exits, 1st floor", "Fire exits, 2nd floor", false},
		{"Prices for new customers", "Prices for current customers", false},
		{"Invoice 1041", "Invoice 1042", false},
		{"Invoice", "Invoice", false},
		{"Weekly report 2024-03-04", "Weekly report 2024-03-11", false},
		{"Annual report 2023", "Annual report 2024", false},
		{"Release notes v1.2", "Release notes v1.3", false},
		{"Minutes of the board, 4 May 2024", "Minutes of the board, 4 June 2024", false},
		{"Widget v1.2.0", "Widget v1.3.0", false},
		{"v1.2", "v1.3", false},
		{"Runbook for db-1", "Runbook for db-2", false},
	} {
		a, ok := Name(c.a)
		b, _ := Name(c.b)
		if same := ok && a == b; same != c.same {
			t.Errorf("%q is named %q and %q is named %q; want the same: %v", c.a, a, c.b, b, c.same)
		}
	}
}

func TestFiledApart(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"linux/install.md", "macos/install.md"}:                 true,
		{"leave-full-time.docx", "leave-part-time.docx"}:         true,
		{"hr/2023/leave.pdf", "hr/2025/Leave_v2 FINAL.docx"}:     false,
		{"hr/leave-2024.md", "hr/leave.md"}:                      false,
		{"hr/leave.md", "hr/Copy of leave.md"}:                   false,
		{"https://wiki/pages/4471", "https://wiki/pages/9f3a02"}: false,
		{"qwxz", "plmk"}: false,
	} {
		if got := FiledApart(pair[0], pair[1]); got != want {
			t.Errorf("FiledApart(%q) = %v", pair, got)
		}
	}
}

func TestResembles(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"Sensitive Data Removal Policy", "Private Information Removal Policy"}: true,
		{"Privacy statement", "General privacy statement"}:                      true,
		{"Parental leave in Germany", "Parental leave in France"}:               false,
		{"Runbook for db-1", "Runbook for db-2"}:                                false,
		{"Travel Expenses Policy", "Password Reset Policy"}:                     false,
	} {
		if got := Resembles(pair[0], pair[1]); got != want {
			t.Errorf("Resembles(%q) = %v", pair, got)
		}
	}
}

func TestContrast(t *testing.T) {
	for _, c := range [][3]string{
		{"Staff in New Zealand get 20 days.", "Staff in France get 25 days.", "true [New France Zealand France]"},
		{"Invoice 1041 is due.", "Invoice 1042 is due.", "true [1041 1042]"},
		{"Pay INV-7 now.", "Pay INV-8 now.", "true [INV-7 INV-8]"},
		{"Ask in Slack first.", "We moved to Teams last year.", "true []"},
		{"From May 4, 2020, you have 14 days.", "From June 9, 2024, you have 30 days.", "false []"},
		{"Customers may return goods.", "Buyers may return goods to Acme.", "false []"},
	} {
		differ, swapped := Contrast(c[0], c[1])
		if got := fmt.Sprint(differ, swapped); got != c[2] {
			t.Errorf("Contrast(%q, %q) = %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestWording(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want float32
	}{
		{"Über **all** the hills", "über all, the hills and far away", 1},
		{"one two three four", "one two four three", 0.5},
		{"退货期限", "退货时间", 0.5},
		{"", "anything", 0},
	} {
		var a, b Wording
		a.Add(c.a)
		if b.Add(c.b); a.Within(&b) != c.want {
			t.Errorf("%v of %q is in %q, want %v", a.Within(&b), c.a, c.b, c.want)
		}
	}
}

func FuzzSubject(f *testing.F) {
	f.Add("Policy v2 (İ) 2024-", "Invoice #1.\xff Of X")
	f.Fuzz(func(t *testing.T, a, b string) {
		Resembles(a, b)
		differ, _ := Contrast(a, b)
		if back, _ := Contrast(b, a); back != differ {
			t.Errorf("Contrast(%q, %q) depends on the order", a, b)
		}
	})
}
