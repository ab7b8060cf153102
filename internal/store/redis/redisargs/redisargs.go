// Package redisargs keeps a script's call within the number of arguments that managed servers take.
package redisargs

import (
	"encoding"
	"encoding/binary"
	"fmt"
)

// Max is the most that a call may have, its name and keys included. ElastiCache Serverless stops at 3,999.
const Max = 3998

// Unpack starts a script whose one argument is a Packed. The rest of the script finds the values in ARGV.
const Unpack = `
local ARGV = (function(packed)
  local values, at = {}, 1
  while at <= #packed do
    local size = struct.unpack('>I4', packed, at)
    values[#values + 1] = string.sub(packed, at + 4, at + 3 + size)
    at = at + 4 + size
  end
  return values
end)(ARGV[1])
`

// Packed is any number of arguments as one, for work that must not be split between calls.
type Packed []any

// MarshalBinary puts each value's length before it.
func (p Packed) MarshalBinary() ([]byte, error) {
	var packed []byte
	for _, arg := range p {
		value, err := bytesOf(arg)
		if err != nil {
			return nil, err
		}
		packed = binary.BigEndian.AppendUint32(packed, uint32(len(value)))
		packed = append(packed, value...)
	}
	return packed, nil
}

func bytesOf(arg any) ([]byte, error) {
	switch value := arg.(type) {
	case string:
		return []byte(value), nil
	case []byte:
		return value, nil
	case int, int64:
		return fmt.Append(nil, value), nil
	case bool:
		if value {
			return []byte("1"), nil
		}
		return []byte("0"), nil
	case encoding.BinaryMarshaler:
		return value.MarshalBinary()
	}
	return nil, fmt.Errorf("a script cannot take a %T", arg)
}
