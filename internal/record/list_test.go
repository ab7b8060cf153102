package record

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSpellingsOfOneVectorReadAlike(t *testing.T) {
	for _, text := range []string{
		"[0.5, -0.2, 3]", "[.5,-2e-1,3.]", "0.5|-0.2|3", "0.5 | -0.2 | 3", "{0.5,-0.2,3}", "(0.5, -0.2, 3.0)",
		"[ 0.5  -2.e-01\n 3. ]", "[ 0.5 -0.2\r\n  3. ]\n", "['0.5', '-0.2', '3']",
		"0.5,-0.2,3", "0.5, -0.2,3", " 0.5 -0.2\t3 ", "0.5; -0.2; 3",
		"array([0.5, -0.2, 3.])", "array([ 0.5, -0.2,\n        3. ],\n      dtype=float32)",
		"[np.float32(0.5), np.float64(-0.2), np.int64(3)]", "[tensor(0.5000), tensor(-0.2000), tensor(3.)]",
		"tensor([ 0.5000, -0.2000,  3.0000], device='cuda:0', grad_fn=<SelectBackward0>)",
		"DenseVector([0.5, -0.2, 3.0])", "WrappedArray(0.5, -0.2, 3.0)",
	} {
		got, err := Parse(text, ListOf(Float), nil)
		if err != nil || got != DoublesValue([]float64{0.5, -0.2, 3}) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestListsKeepEveryPlaceOrNameTheCause(t *testing.T) {
	for elem, cases := range map[Type]map[string]string{
		Float: {
			"[1, nan, None, NaN, inf, -Infinity]": `[1,null,null,null,"Infinity","-Infinity"]`,
			"{NULL,1,NaN}":                        "[null,1,null]", "[np.float32(nan), 1]": "[null,1]", "1||2|": "[1,null,2,null]", "1.5,,2": "[1.5,null,2]",
			"{}": "[]", "[ ]": "[]", "array([], dtype=float32)": "[]", "(0.5,)": "[0.5]", "0.5": "[0.5]", "1,0,0": "[1,0,0]", "1, 0": "[1,0]",
			"0,1;0,2": "!decimal commas", "0,1 0,2": "!decimal commas", "0,1|0,2": "!decimal commas", "[0,1 0,2]": "!decimal commas",
			"0,1, 0,2": "!decimal commas", "0,5": "!decimal commas", "0,05,0,12": "!decimal commas", "1 000.5": "!thousands",
			"[[1,2]]": "!within a list", "[[1. 2.]\n [3. 4.]]": "!within a list", "{{1,2},{3,4}}": "!within a list",
			"array([[1., 2.]])": "!within a list", "[array([1., 2.])]": "!within a list",
			"(4,[0,3],[1.0,2.0])": "!sparse", "SparseVector(4, {0: 1.0})": "!sparse", "{0: 1.0, 3: 2.0}": "!sparse", "{1:1,3:2}/5": "!not a list",
			"[0.1 0.2 ... 0.9]": "!cut short", "array([0.1, ..., 0.9], shape=(2000,), dtype=float32)": "!cut short",
			"[0.1, 0.2": "!not a list", "array([0.1, 0.2]": "!not a list", "[0.1, 0.2,]": "!no element", "[0.1,, 0.2]": "!no element",
			"0.1 0.2]": "!element 2", "[0.1 x]": "!element 2", "[0.1-0.2]": "!element 1", "None": "!not a number", "range(0, 5)": "!not a number",
		},
		Int64: {"1,5": "[1,5]", "[1 2]": "[1,2]", "007|8": "[7,8]", "1,000": "!thousands"},
		Bool:  {"{t,f,NULL}": "[true,false,null]", "[ True False]": "[true,false]"},
		String: {
			`{a,"b c",NULL,"NULL",None,"x\"\\",it's,a|b}`: `["a","b c",null,"NULL","None","x\"\\","it's","a|b"]`,
			`['a, b', "it's", None, 7, '\xe9\n', '']`:     `["a, b","it's",null,"7","é\n",""]`,
			"['a' 'b'\n 'c']": `["a","b","c"]`, "array(['a', 'b'], dtype='<U1')": `["a","b"]`, "[np.str_('a')]": `["a"]`,
			"(no genres listed)": `["(no genres listed)"]`, "a, b|c d": `["a, b","c d"]`, "tensor(s)": `["tensor(s)"]`,
			"[a b]": "!not a list", `{"a": 1}`: "!not a list", "{a b}": "!not a list", "['a]": "!not a list", "['a''b']": "!not a list",
			"['a' ... 'z']": "!cut short", "{{a},{b}}": "!within a list",
		},
	} {
		for text, want := range cases {
			t.Run(elem.String()+" "+text, func(t *testing.T) {
				got, err := Parse(text, ListOf(elem), nil)
				checkOutcome(t, got, err, ListOf(elem), want)
			})
		}
	}
}

func FuzzListsParseToTheirTypeOrFail(f *testing.F) {
	for _, seed := range []string{"array([1., 2.], dtype=float32)", `{a,"b\"",NULL}`, "[np.float32(1), 'a']", "(1,)", "0,1 2", "[", "\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, to := range []Type{ListOf(Float), ListOf(String), ListOf(Bool)} {
			if v, err := Parse(text, to, nil); err == nil && !v.IsNull() && (v.Type() != to || !v.wholeList()) {
				t.Errorf("%q gave %v as %v", text, v, to)
			}
		}
	})
}

func TestVectorsPackAsListsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{0, 1, 2, 3, 4, 5, 128, 1027} {
		singles, doubles := make([]float32, n), make([]float64, n)
		narrow, wide := make([]Value, n), make([]Value, n)
		for i := range n {
			doubles[i] = random.NormFloat64()
			singles[i] = float32(doubles[i])
			narrow[i], wide[i] = Float32Value(singles[i]), FloatValue(doubles[i])
		}
		if VectorValue(singles) != ListValue(Float, narrow) || DoublesValue(doubles) != ListValue(Float, wide) {
			t.Errorf("%d elements are packed differently", n)
		}
		mixed := ListValue(Float, slices.Concat(narrow[:n/2], wide[n/2:]))
		for i, v := range []Value{VectorValue(singles), DoublesValue(doubles), mixed} {
			if got := v.AppendVector([]float32{7}); got[0] != 7 || !slices.Equal(got[1:], singles) || v.IsVector() != (i == 0 || n == 0) {
				t.Errorf("list %d of %d elements gave %v", i, n, got)
			}
		}
	}
	// A null and a float64 take as many bytes as two float32.
	holed := ListValue(Float, []Value{{}, FloatValue(2)})
	if got := holed.AppendVector(nil); holed.IsVector() || len(got) != 2 || !math.IsNaN(float64(got[0])) || got[1] != 2 {
		t.Errorf("a list with a null gave %v", got)
	}
}
