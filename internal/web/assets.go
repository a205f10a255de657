package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
)

//go:embed static
var assets embed.FS

// assetsDigest is in the address of every asset, so that browsers can keep them until an upgrade.
var assetsDigest = sync.OnceValue(func() string {
	h := sha256.New()
	names, _ := fs.Glob(assets, "static/*") // they are in the binary
	for _, name := range names {
		data, _ := assets.ReadFile(name)
		h.Write(data)
	}
	return fmt.Sprintf("%.6x", h.Sum(nil))
})

func assetURL(name string) string { return withQuery(pathOf("static", name), "v", assetsDigest()) }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	// During an upgrade, another replica may have written the address.
	if r.URL.Query().Get("v") == assetsDigest() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assets, "static/"+r.PathValue("file"))
}
