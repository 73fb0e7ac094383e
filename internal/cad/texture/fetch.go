package texture

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/safefile"
)

var errNotHTTPS = errors.New("only https addresses are fetched")

var client = &http.Client{Timeout: 30 * time.Second, CheckRedirect: func(next *http.Request, before []*http.Request) error {
	if len(before) >= 10 {
		return errors.New("it is redirected too often")
	}
	if next.URL.Scheme != "https" {
		return errNotHTTPS
	}
	return nil
}}

// Fetch returns the file at an https address. It keeps an image in the user's cache, named by
// the address's SHA-256, and does not fetch it again. Errors leave out the address, which may hold a token.
func Fetch(ctx context.Context, address string) ([]byte, error) {
	cache := os.Getenv("KERNELCAD_CACHE_DIR")
	if cache == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return nil, err
		}
		cache = filepath.Join(base, "kernelcad")
	}
	path := filepath.Join(cache, "textures", fmt.Sprintf("%x", sha256.Sum256([]byte(address))))
	if file, err := os.ReadFile(path); err == nil {
		return file, nil
	}
	file, err := download(ctx, address)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err == nil {
		_, err = cancellable.Call(ctx, func() (int, error) { return Check(file) })
	}
	if err != nil {
		return nil, err
	}
	return file, safefile.Write(ctx, path, file)
}

func download(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if request.URL.Scheme != "https" {
		return nil, errNotHTTPS
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answers with status %d", response.StatusCode)
	}
	file, err := io.ReadAll(io.LimitReader(response.Body, FileLimit+1))
	if len(file) > FileLimit {
		return nil, fmt.Errorf("it is larger than %d MiB", FileLimit>>20)
	}
	return file, err
}
