// Package limits ties docs/reference/limits.md to the code, and goes past its limits with the programs under a cap.
package limits

import (
	"os"
	"testing"

	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }

// A limit is a row of the page.
type limit struct {
	what string
	// constants are those that hold the row's figures, in order.
	constants string
	// proof is an input, a request or a testedBy. It is nil for a bound that refuses nothing.
	proof any
}

func all() []limit {
	const (
		file      = "internal/source/file"
		rules     = "internal/store/redis/rulestore"
		format    = "internal/source/format"
		api       = "internal/source/httpapi"
		recommend = "/v1/recommend"
		feast     = "/get-online-features"
	)
	return []limit{
		{"A key, all its parts together, or an id in a rule", "internal/record.MaxKeyBytes", input{longKey, "1024"}},
		{"The columns that are read", format + "/table.MaxColumns", input{manyColumns, "more than 10000 columns"}},
		{"The records of a snapshot of rules", "internal/kind/rule/ruleinput.MaxRecords", input{manyRules, "more than 2000000 records"}},

		{"A record of text, or a row of a sheet", format + "/table.MaxRecordBytes", input{longLine, "longer than 16 MiB"}},
		{"A record of text, or a row of a sheet", format + "/table.MaxRecordBytes", input{longSheetRow, "larger than 16 MiB"}},
		{"The strings and lists of a Parquet row", format + "/table.MaxRecordBytes", input{longParquetRow, "16 MiB"}},
		{"The levels of a JSON record", format + "/text.maxNesting", input{deepJSON, "exceeded max depth"}},
		{"The folders between an input and its parts", file + ".maxDepth", input{deepFolders, "more than 16 folders deep"}},
		{"A manifest", file + ".maxManifestBytes", input{besideAPart("_MANIFEST.json"), "at most 16 MiB"}},
		{"A file in which Databricks lists a commit", file + ".maxCommitBytes", input{besideAPart("_committed_1"), "larger than 64 MiB"}},
		{"Decompressed text", format + "/text.inflationGrace " + format + "/text.maxInflation", input{swellingText, "more than 500 times"}},
		{"The zstd window of a text file", format + "/text.maxZstdWindow", input{wideWindow, "128 MiB"}},
		{
			"A Parquet page [that is expanded in memory](sources.md#limits)", format + "/parquet.maxPageBytes",
			testedBy(file + ".TestAPagePastTheLimitIsRefusedUnread"),
		},
		{"The values of such a page", format + "/parquet.maxPageValues", testedBy(file + ".TestAPagePastTheLimitIsRefusedUnread")},
		{"An Avro block, packed or unpacked", format + "/avro.maxBlockBytes", input{largeBlock, "larger than 128 MiB"}},
		{"An Avro record", format + "/avro.maxValues " + format + "/avro.maxDepth", input{manyValues, "more than 1048576 values"}},
		{"An Avro record", format + "/avro.maxValues " + format + "/avro.maxDepth", input{deepRecord, "100 levels"}},
		{"A sheet, unpacked", format + "/xlsx.maxSheetBytes", input{largePart("xl/worksheets/sheet1.xml"), "more than 1024 MiB"}},
		{
			"A workbook's shared strings and styles, unpacked", format + "/xlsx.maxHeldBytes", input{largePart("xl/styles.xml"), "more than 64 MiB"},
		},

		{
			"The dimensions of a PostgreSQL `sparsevec`", "internal/source/database.maxSparseDimensions",
			testedBy("internal/source/database.TestPgvector"),
		},
		{"An API's answer, decompressed", api + ".maxBodyBytes", input{endlessAnswer, "larger than 64 MiB"}},
		{"The records of an answer", api + ".maxRecords", input{manyRecords, "more than 1000000 records"}},
		{"The values of an answer", api + ".maxCells", input{manyCells, "8000000 values"}},
		{"The token or link of the next page", api + ".maxPointerBytes", input{longToken, "at most 64 KiB"}},
		{"The redirects of one request", api + ".maxRedirects", input{endlessRedirects, "redirected 10 times"}},
		{"Empty pages in a row", api + ".maxEmptyPages", input{endlessEmptyPages, "1000"}},

		{
			"A message's key or value, expanded", "internal/kafka.maxMessageBytes",
			testedBy("internal/kafka.TestAMessageThatExpandsTooFarCostsNoOtherInItsBatch"),
		},
		{
			"A batch's zstd window or snappy block", "internal/kafka.maxWindowBytes",
			testedBy("internal/kafka.TestABatchThatCannotBeExpandedIsAccountedForOffsetByOffset"),
		},
		{
			"An Avro message", "internal/kafka/message.maxDepth internal/kafka/message.maxAvroJSON", testedBy("internal/kafka/message.TestBrokenAvroIsBadInput"),
		},
		{"A schema in a registry", "internal/kafka/message.maxSchemaBytes", testedBy("internal/kafka/message.TestASchemaPastALimitIsBadInput")},
		{
			"The other schemas that a schema refers to", "internal/kafka/message.maxReferences",
			testedBy("internal/kafka/message.TestASchemaPastALimitIsBadInput"),
		},

		{"A key in Elasticsearch", "internal/store/elasticsearch.maxKeyBytes", testedBy("internal/store/elasticsearch.TestElasticsearch")},
		{"A string in Elasticsearch", "internal/store/elasticsearch.maxTermBytes", testedBy("internal/store/elasticsearch.TestElasticsearch")},
		{
			"A row's `fields` in Milvus, all together", "internal/store/milvus.maxScalarBytes",
			testedBy("internal/store/milvus.TestConformNamesTheColumnThatCannotBeStored"),
		},
		{
			"The body of a call that [publishes through `feeder-serve`](serving.md#publishing)", "internal/store/featureserver.maxRequestBytes",
			testedBy("internal/store/featureserver.TestMalformedRequestsAreRefusedAndDamageNothing"),
		},

		{"The body of a read", "serving.maxRequestBytes", request{"/v1/features", `{"keys":["%s"]}`, letters, 413, "1048576 bytes"}},
		{"The body of a read", "serving/api.MaxBodyBytes", request{feast, `{"features":["%s"]}`, letters, 413, "body"}},
		{"The keys of a read", "serving.maxKeys", request{"/v1/features", `{"keys":[%s]}`, each("%d"), 400, "limit is 10000"}},
		{
			"The keys of a read", "serving/feast.maxRows",
			request{feast, `{"features":["users:age"],"entities":{"id":[%s]}}`, each("%d"), 400, "most is 10000"},
		},
		{
			"The `features` of a Feast request", "serving/feast.maxFeatures",
			request{feast, `{"features":[%s],"entities":{"id":[1]}}`, each(`"users:c%d"`), 400, "more than 5000"},
		},
		{
			"The columns under a Feast request's `entities`", "serving/feast.maxColumns",
			request{feast, `{"features":["users:age"],"entities":{%s}}`, each(`"c%d":[1]`), 400, "more than 1000"},
		},
		{"The rows that one read finds", "serving/memory.MaxRows", testedBy("serving.TestAReadThatIsTooLargeIsRefusedBeforeItIsHeld")},
		{"One reply", "serving/memory.MaxReply", testedBy("serving/memory.TestAReplyIsSentAsItWasWrittenUpToItsLimit")},
		{
			"The bodies, rows and replies of all requests in hand", "serving/memory.MaxTotal serving/memory.reserved serving/memory.small",
			testedBy("serving/memory.TestRequestsShareOneBudgetAndLargeOnesLeaveRoomForSmall"),
		},
		{
			"The time that a client has to take a reply, on any route", "serving/listen.writeTimeout",
			testedBy("serving/listen.TestAClientThatStopsReadingIsCutOff"),
		},

		{"The body of a request", "serving/api.MaxBodyBytes", request{recommend, `{"user":"%s"}`, letters, 413, "body"}},
		{"`count`", "serving/api.MaxCount", request{recommend, `{"count":%s}`, number, 400, "500"}},
		{"The ids in `exclude`", "serving/api.MaxExclude", request{recommend, `{"exclude":[%s]}`, each("%d"), 400, "more than 2000"}},
		{"The ids in `why_not`", "serving/api.MaxWhyNot", request{recommend, `{"why_not":[%s]}`, each("%d"), 400, "more than 100"}},
		{
			"The columns in `filters`", "serving/api.MaxFilters", request{recommend, `{"filters":{%s}}`, each(`"c%d":1`), 400, "more than 20"},
		},
		{
			"The values in `filters`, all together", "serving/api.MaxFilterValues",
			request{recommend, `{"filters":{"c":[%s]}}`, each("%d"), 400, "more than 1000"},
		},
		{"The parts of `user`", "serving/api.MaxKeyParts", request{recommend, `{"user":[%s]}`, each("%d"), 400, "more than 16"}},
		{"`page`", "serving/api.MaxPageBytes", request{recommend, `{"page":"%s"}`, letters, 400, "most is 4096"}},
		{"Any other string", "internal/record.MaxKeyBytes", request{recommend, `{"segment":"%s"}`, letters, 400, "most is 1024"}},
		{"A model's file", "serving/rank.maxFileBytes", testedBy("serving/rank.TestAVersionThatCannotBeUsedSaysWhy")},
		{"A model's features", "serving/trees.maxFeatures", testedBy("serving/trees.TestAModelWithTooManyFeaturesIsRefusedByItsLimit")},
		{
			"A prediction server's reply", "serving/rank.replyBytes serving/rank.replyBytesPerItem",
			testedBy("serving/rank.TestABadPredictionServerGivesAnErrorWithoutSecrets"),
		},

		{
			"The pins, inserts and boosts of a [group](rules.md#groups) in a snapshot", "internal/kind/rule.MaxGroup",
			testedBy("internal/kind/rule/ruleinput.TestPullSetsAsideAGroupThatCannotBeWrittenAtOnce"),
		},
		{
			"The rules of a message that has a pin, insert or boost in a group", "internal/kind/rule.MaxGroup",
			testedBy("internal/kind/rule/ruleinput.TestDecodingRefusesAMessageWhoseGroupCannotBeWrittenAtOnce"),
		},
		{"The rules of any other message that are written at once", "internal/kind/rule.MaxGroup", testedBy(rules + ".TestALargeMessageIsWrittenInSteps")},
		{"The rules of a group that a snapshot changes or removes at once, apart from new blocks", rules + ".maxUnit", nil},

		{"The user's tags that recall goes by", "serving/funnel.maxTags", nil},
		{"The pairs of tag and column that are scored one by one", "internal/store/elasticsearch.maxScored", nil},
		{"The lists that a user or a filter names", "serving/funnel.maxLists", nil},
		{"The candidates from one source", "serving/data.MaxDepth", nil},
		{"The ids that a search is told to leave out", "serving/funnel.maxPushed", nil},
		{"The vectors that are scored exactly to fill a search", "internal/kind/vectors.maxScanRows internal/kind/vectors.maxScanBytes", nil},
		{"A version's emergency sample of vectors", "internal/kind/vectors.maxSampleBytes", nil},
		{"The working versions of a model that count", "serving/rank.maxVersions serving/rank.maxLoaded", nil},
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
