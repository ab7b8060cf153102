// Package page keeps what a feed has shown inside its page token, so that no server keeps anything.
// It links no store client.
package page

import (
	"encoding/binary"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/zeebo/xxh3"
)

// Capacity is how many ids fill the filter. It then takes 1% of other ids for shown.
const Capacity = 1700

// These, and both hash functions, are part of the token's format.
const (
	filterBits   = 16384
	filterHashes = 7
	filterBytes  = filterBits / 8
	printBytes   = 4
	// Up to this many ids, their prints are shorter than the filter, which can be rebuilt from them.
	maxPrints = filterBytes / printBytes

	headerBytes = 8 + 2 // the salt and the count
)

// Shown is the set of ids on a feed's pages so far. Has may be called concurrently, but not with Add.
type Shown struct {
	// salt differs between feeds, so that the false positives do too.
	salt  uint64
	count int
	// prints has a salted hash of each id while there are at most maxPrints.
	prints []byte
	// filter is a Bloom filter of the prints. It is nil while there are none.
	filter *bloom.BloomFilter
}

// Has is true for every id that was added, and for a few that were not. A nil Shown is empty.
func (s *Shown) Has(id string) bool {
	if s.Len() == 0 {
		return false
	}
	hash := s.fingerprint(id)
	return s.filter.Test(hash[:])
}

// Add records that an id was shown.
func (s *Shown) Add(id string) {
	if s.filter == nil {
		s.filter = bloom.New(filterBits, filterHashes)
	}
	hash := s.fingerprint(id)
	s.filter.Add(hash[:])
	s.count++
	if s.count <= maxPrints {
		s.prints = append(s.prints, hash[:]...)
	}
}

// Len counts the calls of Add, on all pages.
func (s *Shown) Len() int {
	if s == nil {
		return 0
	}
	return s.count
}

func (s *Shown) fingerprint(id string) (hash [printBytes]byte) {
	binary.BigEndian.PutUint32(hash[:], uint32(xxh3.HashStringSeed(id, s.salt)))
	return hash
}

func (s *Shown) appendTo(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, s.salt)
	dst = binary.BigEndian.AppendUint16(dst, uint16(s.count))
	if s.count <= maxPrints {
		return append(dst, s.prints...)
	}
	for _, word := range s.filter.BitSet().Words() {
		dst = binary.BigEndian.AppendUint64(dst, word)
	}
	return dst
}

// readShown undoes appendTo, and keeps data.
func readShown(data []byte) (*Shown, bool) {
	if len(data) < headerBytes {
		return nil, false
	}
	s := &Shown{salt: binary.BigEndian.Uint64(data), count: int(binary.BigEndian.Uint16(data[8:]))}
	data = data[headerBytes:]
	if len(data) != min(s.count, maxPrints)*printBytes {
		return nil, false
	}
	s.filter = bloom.New(filterBits, filterHashes)
	if s.count > maxPrints {
		words := s.filter.BitSet().Words()
		for i := range words {
			words[i] = binary.BigEndian.Uint64(data[8*i:])
		}
		return s, true
	}
	s.prints = data
	for ; len(data) > 0; data = data[printBytes:] {
		s.filter.Add(data[:printBytes])
	}
	return s, true
}
