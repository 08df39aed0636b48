package binding

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Values of DW_AT_encoding.
const (
	encodingBoolean      = 0x02
	encodingFloat        = 0x04
	encodingSigned       = 0x05
	encodingSignedChar   = 0x06
	encodingUnsigned     = 0x07
	encodingUnsignedChar = 0x08
	encodingUTF          = 0x10
)

const pointerSize = 8

// resolve returns the type that an entry has, without qualifiers and typedefs,
// and the name of the last typedef. It returns nil for void.
func (info *debugInfo) resolve(n *node) (resolved *node, alias string) {
	for {
		offset, ok := n.Val(dwarf.AttrType).(dwarf.Offset)
		if n = info.nodes[offset]; !ok || n == nil {
			return nil, alias
		}
		switch n.Tag {
		case dwarf.TagTypedef:
			alias = n.name()
		case dwarf.TagConstType, dwarf.TagVolatileType, dwarf.TagRestrictType:
		case dwarf.TagUnspecifiedType:
			return nil, alias
		default:
			return n, alias
		}
	}
}

// typeOf returns the type that an entry has. A type inBuffer lies in the GPU's
// memory, where Go has no way to put a pointer.
func (info *debugInfo) typeOf(owner *node, inBuffer bool) (Type, error) {
	n, alias := info.resolve(owner)
	if n == nil {
		return Type{}, errors.New("it has no type that holds a value")
	}
	switch n.Tag {
	case dwarf.TagBaseType:
		return number(n)
	case dwarf.TagEnumerationType:
		return enum(n, cmp.Or(n.name(), alias)), nil
	case dwarf.TagArrayType:
		return info.array(n, inBuffer)
	case dwarf.TagStructType, dwarf.TagClassType:
		return info.structure(n, cmp.Or(n.name(), alias), inBuffer)
	case dwarf.TagPointerType:
		if inBuffer {
			return Type{}, errors.New("it is a pointer in memory of the GPU")
		}
		return info.pointer(n)
	case dwarf.TagUnionType:
		return Type{}, errors.New("it is a union")
	case dwarf.TagReferenceType, dwarf.TagRvalueReferenceType:
		return Type{}, errors.New("it is a reference")
	case dwarf.TagSubroutineType:
		return Type{}, errors.New("it is a pointer to a function")
	default:
		return Type{}, fmt.Errorf("its type is of the kind %s", n.Tag)
	}
}

func number(n *node) (Type, error) {
	t := Type{Size: n.number(dwarf.AttrByteSize)}
	switch n.number(dwarf.AttrEncoding) {
	case encodingBoolean:
		t.Basic = "bool"
	case encodingFloat:
		t.Basic = fmt.Sprint("float", t.Size*8)
	case encodingSigned, encodingSignedChar:
		t.Basic = fmt.Sprint("int", t.Size*8)
	case encodingUnsigned, encodingUnsignedChar, encodingUTF:
		t.Basic = fmt.Sprint("uint", t.Size*8)
	}
	if t.Basic == "" || t.Basic == "float16" || !slices.Contains([]int64{1, 2, 4, 8}, t.Size) {
		return t, fmt.Errorf("it is a %d-byte %s, for which Go has no type", t.Size, n.name())
	}
	return t, nil
}

// enum guesses the sign, since nvcc states only the size and the values. The bits that
// reach the kernel are the same either way. An enum of an int's size is most likely a
// plain one, and any other most likely has an unsigned type.
func enum(n *node, tag string) Type {
	t := Type{Kind: Enum, Tag: tag, Size: n.number(dwarf.AttrByteSize)}
	var lowest, highest int64
	for _, child := range n.children {
		value := child.number(dwarf.AttrConstValue)
		t.Values = append(t.Values, Constant{child.name(), value})
		lowest, highest = min(lowest, value), max(highest, value)
	}
	t.Basic = fmt.Sprint("uint", t.Size*8)
	// A flag in the top bit of 64 also reads as a negative number.
	isNegative := lowest < 0 && lowest >= -1<<62
	fitsInt := t.Size == 4 && highest <= math.MaxInt32
	if isNegative || fitsInt {
		t.Basic = fmt.Sprint("int", t.Size*8)
	}
	if tag == "" {
		return Type{Size: t.Size, Basic: t.Basic}
	}
	return t
}

func (info *debugInfo) array(n *node, inBuffer bool) (Type, error) {
	t, err := info.typeOf(n, inBuffer)
	if err != nil {
		return t, err
	}
	for _, dimension := range slices.Backward(n.children) {
		count := dimension.number(dwarf.AttrCount)
		if upper, ok := dimension.Val(dwarf.AttrUpperBound).(int64); ok {
			count = upper + 1
		}
		if count <= 0 {
			return t, errors.New("it is an array of unknown length")
		}
		t = Type{Kind: Array, Size: count * t.Size, Elem: new(t)}
	}
	return t, nil
}

func (info *debugInfo) pointer(n *node) (Type, error) {
	t := Type{Kind: Pointer, Size: pointerSize}
	target, _ := info.resolve(n)
	if target == nil {
		return t, nil
	}
	isStruct := target.Tag == dwarf.TagStructType || target.Tag == dwarf.TagClassType
	if isStruct && target.number(dwarf.AttrByteSize) == 0 {
		return t, nil
	}
	elem, err := info.typeOf(n, true)
	t.Elem = &elem
	return t, err
}

func (info *debugInfo) structure(n *node, tag string, inBuffer bool) (Type, error) {
	t := Type{Kind: Struct, Tag: tag, Size: n.number(dwarf.AttrByteSize)}
	if t.Size == 0 {
		return t, fmt.Errorf("nvcc does not describe %s", tag)
	}
	err := info.addFields(&t, n, 0, inBuffer)
	t.Shared = isShared(t)
	return t, err
}

// addFields appends the members of a class that lies at an offset within t. Those of
// a base class become t's own, since C++ may put further members into its padding.
func (info *debugInfo) addFields(t *Type, class *node, offset int64, inBuffer bool) error {
	for _, member := range class.children {
		isStatic := member.Val(dwarf.AttrDataMemberLoc) == nil && member.Val(dwarf.AttrDeclaration) != nil
		isData := member.Tag == dwarf.TagMember || member.Tag == dwarf.TagInheritance
		if !isData || isStatic {
			continue
		}
		at, isFixed := offsetOf(member)
		field := Field{Name: member.name(), Offset: offset + at}
		if !isFixed || strings.HasPrefix(field.Name, "__vptr") || strings.HasPrefix(field.Name, "_vptr") {
			return fmt.Errorf("%s has virtual functions or bases", t.label())
		}
		// nvcc describes a base class as a member, such as __b_5Shape.
		isBase := member.Tag == dwarf.TagInheritance || strings.HasPrefix(field.Name, "__b_")
		if base, _ := info.resolve(member); base != nil && isBase {
			if err := info.addFields(t, base, field.Offset, inBuffer); err != nil {
				return err
			}
			continue
		}
		var err error
		field.Type, err = info.typeOf(member, inBuffer)
		switch {
		case err != nil:
		case member.Val(dwarf.AttrBitSize) != nil:
			err = errors.New("it is a bit field")
		case field.Kind == Struct && len(field.Fields) == 0:
			continue // it holds nothing, and may share its address
		case field.Offset < t.end() || field.Offset+field.Size > t.Size:
			err = errors.New("it shares its bytes with another")
		case field.Offset%field.alignment() != 0 || t.Size%field.alignment() != 0:
			err = errors.New("the struct is packed, and Go would align it")
		}
		if err != nil {
			return fmt.Errorf("field %s of %s: %w", field.label(len(t.Fields)), t.label(), err)
		}
		t.Fields = append(t.Fields, field)
	}
	return nil
}

func (t Type) label() string { return cmp.Or(t.Tag, "a struct") }

// end returns the offset after the last field.
func (t Type) end() int64 {
	if len(t.Fields) == 0 {
		return 0
	}
	last := t.Fields[len(t.Fields)-1]
	return last.Offset + last.Size
}

func offsetOf(n *node) (offset int64, isFixed bool) {
	const opPlusUconst = 0x23
	switch at := n.Val(dwarf.AttrDataMemberLoc).(type) {
	case int64:
		return at, true
	case []byte:
		if len(at) > 1 && at[0] == opPlusUconst {
			offset, _ := binary.Uvarint(at[1:])
			return int64(offset), true
		}
	}
	return 0, false
}
