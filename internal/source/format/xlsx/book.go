package xlsx

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/xuri/excelize/v2"

	"feeder/internal/fault"
	"feeder/internal/source/format/table"
)

const (
	// maxSheetBytes bounds the XML of a sheet, which is streamed, and maxHeldBytes that of the shared strings and styles, which are held.
	maxSheetBytes, maxHeldBytes = 1 << 30, 64 << 20

	workbookPart  = "xl/workbook.xml"
	relationsPart = "xl/_rels/workbook.xml.rels"
)

// heldParts are all that the library is given. It would hold every sheet in memory or in temporary files.
var heldParts = []string{"[content_types].xml", "_rels/.rels", workbookPart, relationsPart, "xl/styles.xml", "xl/sharedstrings.xml"}

// book is what a workbook's sheets share.
type book struct {
	name   string
	sheets []sheet
	// texts are the shared strings, and shows has what each style shows a number as.
	texts    []string
	shows    []display
	date1904 bool
	// uncalculated says that the writer has left it to Excel to work out the formulas.
	uncalculated bool
}

type sheet struct {
	name   string
	hidden bool
	part   *zip.File
}

func openBook(file *table.File) (*book, error) {
	archive, err := zip.NewReader(file, file.Size)
	if err != nil {
		return nil, err
	}
	parts := map[string]*zip.File{}
	for _, part := range archive.File {
		parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if parts[workbookPart] == nil || parts[relationsPart] == nil {
		return nil, fault.BadInput.Errorf("%s is a zip archive and no .xlsx workbook; "+
			"unpack it with `unzip`, or save it as .xlsx if it is another kind of spreadsheet", file.Name)
	}
	held, err := openHeld(file.Name, parts)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	b := &book{name: file.Name, shows: displays(held)}
	if err := b.listSheets(held, parts); err != nil {
		return nil, err
	}
	if properties := held.WorkBook.WorkbookPr; properties != nil {
		b.date1904 = properties.Date1904
	}
	if calculation := held.WorkBook.CalcPr; calculation != nil && calculation.FullCalcOnLoad != nil {
		b.uncalculated = *calculation.FullCalcOnLoad
	}
	b.texts, err = sharedStrings(held)
	return b, err
}

func openHeld(name string, parts map[string]*zip.File) (*excelize.File, error) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	var size uint64
	for _, key := range heldParts {
		part := parts[key]
		if part == nil {
			continue
		}
		if size += min(max(part.UncompressedSize64, part.CompressedSize64), maxHeldBytes+1); size > maxHeldBytes {
			return nil, fault.BadInput.Errorf("%s has more than %d MiB of strings and styles, which is the limit; save it as CSV",
				name, maxHeldBytes>>20)
		}
		// The library does not look at checksums.
		if err := verify(part); err != nil {
			return nil, err
		}
		if err := w.Copy(part); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return excelize.OpenReader(&packed, excelize.Options{UnzipSizeLimit: maxHeldBytes, UnzipXMLSizeLimit: maxHeldBytes})
}

func verify(part *zip.File) error {
	r, err := part.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}

// sharedStrings reads a row of a new sheet, which is what makes the library load them.
func sharedStrings(held *excelize.File) ([]string, error) {
	const blank = "feeder blank sheet"
	if _, err := held.NewSheet(blank); err != nil {
		return nil, err
	}
	rows, err := held.Rows(blank)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if _, err := rows.Columns(); err != nil {
		return nil, err
	}
	texts := make([]string, len(held.SharedStrings.SI))
	for i, item := range held.SharedStrings.SI {
		texts[i] = item.String()
	}
	return texts, nil
}

// listSheets leaves out those that are charts.
func (b *book) listSheets(held *excelize.File, parts map[string]*zip.File) error {
	r, err := parts[relationsPart].Open()
	if err != nil {
		return err
	}
	defer r.Close()
	var relations struct {
		List []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	if err := xml.NewDecoder(r).Decode(&relations); err != nil {
		return err
	}
	targets := map[string]string{}
	for _, relation := range relations.List {
		target, absolute := strings.CutPrefix(strings.ToLower(relation.Target), "/")
		if !absolute {
			target = path.Join("xl", target)
		}
		if path.Base(relation.Type) == "worksheet" {
			targets[relation.ID] = target
		}
	}
	for _, listed := range held.WorkBook.Sheets.Sheet {
		target, isWorksheet := targets[listed.ID]
		if !isWorksheet {
			continue
		}
		if parts[target] == nil {
			return fmt.Errorf("its sheet %q is missing", listed.Name)
		}
		b.sheets = append(b.sheets, sheet{name: listed.Name, hidden: listed.State != "" && listed.State != "visible", part: parts[target]})
	}
	if len(b.sheets) == 0 {
		return errors.New("it has no sheet")
	}
	return nil
}
