package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// A tone is a colour by what it means. These are the terminal's own colours, so they suit its theme.
type tone lipgloss.Color

const (
	plain   tone = ""
	bad     tone = "1"
	good    tone = "2"
	pending tone = "3"
	heading tone = "6"
	faint   tone = "8"
)

// paint colours one line of the output, if that is a terminal and NO_COLOR is not set.
func (c *console) paint(t tone, line string) string {
	if t == plain || !c.terminal() {
		return line
	}
	return lipgloss.NewStyle().Foreground(lipgloss.Color(t)).TabWidth(lipgloss.NoTabConversion).Render(line)
}

// redraws reports whether progress can be shown in place.
func (c *console) redraws() bool { return c.terminal() && !c.json() && os.Getenv("TERM") != "dumb" }

// A screen is the last lines of a terminal, drawn again and again.
type screen struct {
	con   *console
	drawn int
}

func (s *screen) size() (width, height int) {
	width, height, err := term.GetSize(int(s.con.out.(*os.File).Fd()))
	if err != nil || width == 0 {
		return 80, 24
	}
	return width, height
}

// draw replaces the lines, which must be fewer than the terminal's height. They are cut to its
// width, since a line that wraps could not be counted.
func (s *screen) draw(lines []string) {
	width, _ := s.size()
	var b strings.Builder
	if s.drawn > 0 {
		b.WriteString("\r" + ansi.CursorUp(s.drawn))
	}
	for _, line := range lines {
		fmt.Fprintf(&b, "%s%s\n", ansi.Truncate(line, width-1, "…"), ansi.EraseLineRight)
	}
	s.con.printf("%s%s", &b, ansi.EraseScreenBelow)
	s.drawn = len(lines)
}

// leave replaces the lines with ones that stay.
func (s *screen) leave(lines ...string) {
	if s.drawn > 0 {
		// Erasing from the top of the screen would make tmux copy it to its history.
		s.con.printf("\r%s%s", ansi.CursorUp(s.drawn), ansi.DeleteLine(s.drawn+1))
		s.drawn = 0
	}
	for _, line := range lines {
		s.con.printf("%s\n", line)
	}
}
