// Package s3 is an S3-compatible object store as a blob.Store. Its paths are /BUCKET/KEY.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"feeder/internal/blob"
	"feeder/internal/fault"
)

// hadoopFolder ends the empty objects that EMR leaves beside each folder.
const hadoopFolder = "_$folder$"

// Store is used concurrently.
type Store struct{ client *minio.Core }

var _ blob.Store = (*Store)(nil)

func locate(path string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return bucket, key
}

func describe(object minio.ObjectInfo) blob.Info {
	// A listing has milliseconds, and a HEAD does not.
	at := object.LastModified.UTC().Truncate(time.Second)
	return blob.Info{Regular: true, Size: object.Size, Modified: at, Changed: at, Stamp: fmt.Sprintf("%d-%s",
		object.Size, strings.Trim(object.ETag, `"`))}
}

// Stat takes a key with others below it for a directory, unless it holds data itself.
func (s *Store) Stat(ctx context.Context, path string) (blob.Info, error) {
	bucket, key := locate(path)
	var info blob.Info
	if key != "" {
		object, err := s.client.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
		if forbidden(err) {
			return s.statByListing(ctx, bucket, key, err)
		}
		if err = classify(bucket, err); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return info, err
		} else if err == nil {
			info = describe(object)
		}
	}
	if info.Size > 0 {
		return info, nil
	}
	switch below, err := s.firstKey(ctx, bucket, prefix(key)); {
	case err != nil:
		return blob.Info{}, classify(bucket, err)
	case below != "" || key == "":
		return blob.Info{Dir: true}, nil
	case info.Regular:
		return info, nil
	}
	return info, fs.ErrNotExist
}

// statByListing is for a key whose HEAD was refused. A grant on users/* does not cover the key users, and
// S3 also refuses the HEAD of a key that is not there, to anyone who may not list the whole bucket.
func (s *Store) statByListing(ctx context.Context, bucket, key string, refusal error) (blob.Info, error) {
	below, err := s.firstKey(ctx, bucket, prefix(key))
	if err != nil || below != "" {
		return blob.Info{Dir: true}, classify(bucket, err)
	}
	switch first, err := s.firstKey(ctx, bucket, key); {
	case first == key:
		return blob.Info{}, classify(bucket, refusal)
	case err != nil && !forbidden(err):
		return blob.Info{}, classify(bucket, err)
	}
	return blob.Info{}, fs.ErrNotExist
}

// firstKey returns the first key or folder that starts so, or "" if there is none.
func (s *Store) firstKey(ctx context.Context, bucket, start string) (string, error) {
	for object := range s.client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: start, MaxKeys: 1}) {
		return object.Key, object.Err
	}
	return "", ctx.Err()
}

func forbidden(err error) bool { return minio.ToErrorResponse(err).StatusCode == http.StatusForbidden }

func prefix(key string) string { return strings.TrimPrefix(key+"/", "/") }

// ListSome implements blob.Store.
func (s *Store) ListSome(ctx context.Context, dir string, limit int) ([]string, error) {
	bucket, key := locate(dir)
	var names []string
	for object := range s.client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix(key), MaxKeys: limit}) {
		if object.Err != nil {
			return nil, classify(bucket, object.Err)
		}
		if name := strings.TrimPrefix(object.Key, prefix(key)); name != "" {
			names = append(names, strings.TrimSuffix(name, "/"))
		}
		if len(names) == limit {
			break
		}
	}
	return names, ctx.Err()
}

// List implements blob.Store. It goes through all pages.
func (s *Store) List(ctx context.Context, dir string) (map[string]blob.Info, error) {
	bucket, key := locate(dir)
	infos := map[string]blob.Info{}
	for object := range s.client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix(key)}) {
		if object.Err != nil {
			return nil, classify(bucket, object.Err)
		}
		name, isDir := strings.CutSuffix(strings.TrimPrefix(object.Key, prefix(key)), "/")
		info := describe(object)
		if isDir {
			info = blob.Info{Dir: true}
		}
		switch other, twice := infos[name]; {
		case object.Key == prefix(key) || strings.HasSuffix(name, hadoopFolder) && object.Size == 0:
		case name == "" || name == "." || name == ".." || twice && other.Size+info.Size > 0:
			return nil, fault.BadInput.Errorf("s3://%s/%s cannot be read as a file or a folder; rename it", bucket, object.Key)
		case !other.Dir:
			infos[name] = info
		}
	}
	// The listing ends without an error when its context does.
	return infos, ctx.Err()
}

// Open implements blob.Store. Reads end with ctx, and fail once the object has been replaced.
func (s *Store) Open(ctx context.Context, path string) (blob.File, error) {
	bucket, key := locate(path)
	object, err := s.client.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
	if err != nil {
		return nil, classify(bucket, err)
	}
	return &readAhead{size: object.Size, fetch: func(p []byte, offset int64) error {
		var options minio.GetObjectOptions
		if err := errors.Join(options.SetMatchETag(object.ETag), options.SetRange(offset, offset+int64(len(p))-1)); err != nil {
			return err
		}
		body, got, _, err := s.client.GetObject(ctx, bucket, key, options)
		if err != nil {
			return classify(bucket, err)
		}
		defer body.Close()
		if got.Size != int64(len(p)) {
			return fault.Config.Errorf("the object store answers a ranged read of %d bytes with %d", len(p), got.Size)
		}
		if _, err := io.ReadFull(body, p); err != nil {
			return fmt.Errorf("the answer broke off: %s", err.Error()) // not wrapped, as it may be an io.EOF
		}
		return nil
	}}, nil
}

func classify(bucket string, err error) error {
	switch reply := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case reply.Code == minio.NoSuchBucket:
		return fault.Config.Errorf("there is no bucket %q", bucket)
	case reply.StatusCode == http.StatusNotFound:
		return fs.ErrNotExist
	case reply.Code == "ExpiredToken" || reply.Code == "RequestTimeout":
		return err
	case reply.StatusCode == http.StatusForbidden || reply.StatusCode == http.StatusUnauthorized:
		return fault.Config.Errorf("access is refused (%s); check the credentials, and that they may get objects and list the bucket", reply.Code)
	case reply.StatusCode == http.StatusBadRequest || reply.StatusCode == http.StatusMovedPermanently:
		return fault.Config.Errorf("%w; check the bucket's name, the endpoint and the region", err)
	}
	return err
}
