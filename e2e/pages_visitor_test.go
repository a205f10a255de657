package e2e

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// A visitor uses the pages as a browser without JavaScript does, except that it follows no redirect unasked.
type visitor struct {
	t *testing.T
	*server
	header http.Header
}

func (s *server) visitor(t *testing.T) visitor { return visitor{t: t, server: s} }

// A webPage is a reply, parsed.
type webPage struct {
	visitor
	address string
	status  int
	replied http.Header
	source  string
	root    *html.Node
}

func (v visitor) open(method, address, contentType string, body io.Reader) *http.Response {
	v.t.Helper()
	req, err := http.NewRequestWithContext(v.t.Context(), method, v.url+address, body)
	if err != nil {
		v.t.Fatal(err)
	}
	for name, values := range v.header {
		req.Header[name] = values
	}
	req.Header.Set("Content-Type", contentType)
	if v.token != "" {
		req.AddCookie(&http.Cookie{Name: "fairway_token", Value: v.token})
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		v.t.Fatal(err)
	}
	return resp
}

func (v visitor) send(method, address, contentType string, body io.Reader) webPage {
	v.t.Helper()
	resp := v.open(method, address, contentType, body)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		v.t.Fatal(err)
	}
	root, err := html.Parse(bytes.NewReader(data))
	if err != nil {
		v.t.Fatal(err)
	}
	return webPage{v, method + " " + address, resp.StatusCode, resp.Header, string(data), root}
}

func (v visitor) get(address string) webPage {
	v.t.Helper()
	return v.send(http.MethodGet, address, "", nil)
}

func (v visitor) post(address string, fields url.Values) webPage {
	v.t.Helper()
	return v.send(http.MethodPost, address, "application/x-www-form-urlencoded", strings.NewReader(fields.Encode()))
}

// upload posts fields, and one file.
func (v visitor) upload(address string, fields url.Values, name, content string) webPage {
	v.t.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for field := range fields {
		_ = form.WriteField(field, fields.Get(field))
	}
	file, _ := form.CreateFormFile("files", name)
	_, _ = io.WriteString(file, content)
	_ = form.Close()
	return v.send(http.MethodPost, address, form.FormDataContentType(), &body)
}

func attribute(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

func textIn(n *html.Node) string {
	var text strings.Builder
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			text.WriteString(d.Data)
		}
	}
	return text.String()
}

// attributes returns the value of an attribute on every element that has it.
func (p webPage) attributes(name string) (values []string) {
	for n := range p.root.Descendants() {
		if value, ok := attribute(n, name); ok {
			values = append(values, value)
		}
	}
	return values
}

func (p webPage) String() string {
	return fmt.Sprintf("%s: %d: %s", p.address, p.status, strings.Join(strings.Fields(textIn(p.root)), " "))
}

func (p webPage) is(status int) webPage {
	p.t.Helper()
	if p.status != status {
		p.t.Fatalf("want status %d from %s", status, p)
	}
	return p
}

func (p webPage) shows(texts ...string) webPage {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.String(), text) {
			p.t.Errorf("want %q in %s", text, p)
		}
	}
	return p
}

func (p webPage) lacks(text string) webPage {
	p.t.Helper()
	if strings.Contains(p.String(), text) {
		p.t.Errorf("want no %q in %s", text, p)
	}
	return p
}

// leadsOn follows the redirect of a form that was carried out.
func (p webPage) leadsOn() webPage {
	p.t.Helper()
	return p.get(p.is(http.StatusSeeOther).replied.Get("Location")).is(http.StatusOK)
}

// fields returns what the first form with an action would send, untouched.
func (p webPage) fields(action string) url.Values {
	p.t.Helper()
	for form := range p.root.Descendants() {
		if got, _ := attribute(form, "action"); got != action {
			continue
		}
		fields := url.Values{}
		for n := range form.Descendants() {
			name, named := attribute(n, "name")
			value, _ := attribute(n, "value")
			kind, _ := attribute(n, "type")
			_, checked := attribute(n, "checked")
			_, selected := attribute(n, "selected")
			switch {
			case n.Data == "option" && n.Parent.Data == "select":
				if name, _ = attribute(n.Parent, "name"); selected || !fields.Has(name) {
					fields.Set(name, value)
				}
			case n.Data == "textarea":
				fields.Add(name, strings.ReplaceAll(textIn(n), "\n", "\r\n"))
			case named && n.Data == "input" && kind != "file" && (checked || kind != "checkbox" && kind != "radio"):
				fields.Add(name, value)
			}
		}
		return fields
	}
	p.t.Fatalf("no form for %s in %s", action, p)
	return nil
}

// submit sends one of the page's forms, with some fields, given as name and value, filled in.
func (p webPage) submit(action string, filled ...string) webPage {
	p.t.Helper()
	fields := p.fields(action)
	for i := 0; i < len(filled); i += 2 {
		fields.Set(filled[i], filled[i+1])
	}
	return p.post(action, fields)
}
