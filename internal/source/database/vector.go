package database

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxSparseDimensions bounds what a few bytes of a sparse vector may grow to. It is the most that Milvus takes.
const maxSparseDimensions = 32768

var errMalformedVector = errors.New("is not a vector")

func (c column) vector(spelled string) ([]float32, error) {
	switch c.kind {
	case packedVector:
		return unpackVector([]byte(spelled))
	case sparseVector:
		return parseSparseVector(spelled)
	default:
		return parseDenseVector(spelled)
	}
}

// unpackVector reads MySQL's VECTOR.
func unpackVector(data []byte) ([]float32, error) {
	if len(data)%4 != 0 {
		return nil, errMalformedVector
	}
	vector := make([]float32, len(data)/4)
	_, err := binary.Decode(data, binary.LittleEndian, vector)
	return vector, err
}

// parseDenseVector reads pgvector's vector and halfvec, such as [0.5,1].
func parseDenseVector(spelled string) ([]float32, error) {
	vector := make([]float32, 0, strings.Count(spelled, ",")+1)
	for number := range strings.SplitSeq(strings.Trim(spelled, "[]"), ",") {
		f, err := strconv.ParseFloat(number, 32)
		if err != nil {
			return nil, errMalformedVector
		}
		vector = append(vector, float32(f))
	}
	return vector, nil
}

// parseSparseVector reads pgvector's sparsevec, such as {1:0.5,3:2}/4, whose places count from 1.
func parseSparseVector(spelled string) ([]float32, error) {
	dimensions := sparseDimensions(spelled)
	if dimensions > maxSparseDimensions {
		return nil, fmt.Errorf("has %d dimensions, and the limit is %d; leave the column out, or convert it to text in a query",
			dimensions, maxSparseDimensions)
	}
	vector := make([]float32, dimensions)
	entries, _, _ := strings.Cut(strings.TrimPrefix(spelled, "{"), "}")
	for entry := range strings.FieldsFuncSeq(entries, isComma) {
		index, number, _ := strings.Cut(entry, ":")
		place, _ := strconv.Atoi(index)
		f, err := strconv.ParseFloat(number, 32)
		if err != nil || place < 1 || place > dimensions {
			return nil, errMalformedVector
		}
		vector[place-1] = float32(f)
	}
	return vector, nil
}

func sparseDimensions(spelled string) int {
	dimensions, _ := strconv.Atoi(spelled[strings.LastIndexByte(spelled, '/')+1:])
	return max(dimensions, 0)
}
