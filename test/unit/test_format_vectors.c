/* Checks the formats against the filters and answers of the real programs, in test/vectors. */
#include <openssl/evp.h>

#include "check.h"
#include "formats/pybloom.h"
#include "foreign_filters.h"

#define VECTOR_COUNT 50
#define MAX_FILE_SIZE (1 << 20)
#define MAX_KEY_SIZE 4096

typedef struct Vector
{
	char file[64];
	char system[16];
	char version[32];
	char key_type[16];
	char other[256];
	BfForeignRequest request;
	const BfFormat *format;
	BfFamily family;
} Vector;

typedef struct Probe
{
	uint8_t buffer[MAX_KEY_SIZE];
	BfBytes key;
	bool added;
	bool answer;
} Probe;

static EVP_MD_CTX *context;

static void
openssl_begin(BfDigest digest)
{
	const EVP_MD *digests[] = {EVP_md5(), EVP_sha1(), EVP_sha256(), EVP_sha384(), EVP_sha512()};

	EVP_DigestInit_ex(context, digests[digest], NULL);
}

static void
openssl_update(BfBytes bytes)
{
	EVP_DigestUpdate(context, bytes.data, bytes.size);
}

static void
openssl_finish(uint8_t *output, size_t size)
{
	EVP_DigestFinal_ex(context, output, NULL);
}

static FILE *
open_beside(const char *file, const char *extension)
{
	char path[128];

	snprintf(path, sizeof(path), "test/vectors/%.*s%s", (int) strcspn(file, "."), file, extension);

	FILE *stream = fopen(path, "rb");

	if (stream == NULL)
	{
		perror(path);
		exit(2);
	}
	return stream;
}

static size_t
decode_hex(const char *text, size_t length, uint8_t *bytes)
{
	for (size_t i = 0; i < length / 2; i++)
		bytes[i] = strtoul((char[]){text[2 * i], text[2 * i + 1], '\0'}, NULL, 16);
	return length / 2;
}

/* In the form of export_filter(). */
static BfBytes
load_vector(const Vector *vector)
{
	static uint8_t bytes[MAX_FILE_SIZE];
	static char line[MAX_FILE_SIZE];
	FILE *stream = open_beside(vector->file, strchr(vector->file, '.'));
	BfWriter writer = {.output = bytes};

	if (vector->format != &bf_redis_format)
		writer.size = fread(bytes, 1, sizeof(bytes), stream);
	while (vector->format == &bf_redis_format && fgets(line, sizeof(line), stream))
	{
		const char *hex = strchr(line, '\t') + 1;
		size_t length = strcspn(hex, "\n");

		bf_write_little(&writer, strtoull(line, NULL, 10), 8);
		bf_write_little(&writer, length / 2, 4);
		writer.size += decode_hex(hex, length, bytes + writer.size);
	}
	fclose(stream);
	return (BfBytes){bytes, writer.size};
}

static bool
next_probe(FILE *stream, BfFamily family, Probe *probe)
{
	char line[MAX_KEY_SIZE];

	if (fgets(line, sizeof(line), stream) == NULL)
		return false;

	size_t length = strcspn(line, "\t");

	probe->added = line[length + 1] == '1';
	probe->answer = line[length + 3] == '1';
	probe->key = (BfBytes){probe->buffer, length};
	if (family == BF_FAMILY_TEXT)
		memcpy(probe->buffer, line, length);
	else if (family == BF_FAMILY_BYTEA)
		probe->key.size = decode_hex(line, length, probe->buffer);
	else
	{
		bf_store64(probe->buffer, strtoll(line, NULL, 10));
		probe->key.size = family == BF_FAMILY_INT4 ? 4 : 8;
	}
	return true;
}

static bool
next_vector(FILE *index, Vector *vector)
{
	char capacity[32];
	char error_rate[32];

	if (fscanf(index, " %63s %15s %31[^\t] %15s %31s %31s %255s", vector->file, vector->system,
			   vector->version, vector->key_type, capacity, error_rate, vector->other) != 7)
		return false;
	vector->request = (BfForeignRequest){.capacity = strtoll(capacity, NULL, 10),
										 .error_rate = strtod(error_rate, NULL)};
	vector->family = strcmp(vector->key_type, "string") == 0  ? BF_FAMILY_TEXT
					 : strcmp(vector->key_type, "int32") == 0 ? BF_FAMILY_INT4
					 : strcmp(vector->key_type, "int64") == 0 ? BF_FAMILY_INT8
															  : BF_FAMILY_BYTEA;
	for (const BfFormat *const *format = bf_formats; *format != NULL; format++)
		if (strstr(vector->system, (*format)->kind.name) != NULL)
			vector->format = *format;
	if (strstr(vector->version, "pybloom_live 4") != NULL)
		vector->format = &bf_pybloom4_format;
	return true;
}

static bool
answers_match(const Vector *vector, const BfFilter *filter)
{
	FILE *stream = open_beside(vector->file, ".tsv");
	int matches = 0;

	for (Probe probe; next_probe(stream, vector->family, &probe);)
		matches += contains_key(filter, probe.key) == probe.answer &&
				   contains_by_slices(filter, probe.key) == probe.answer;
	fclose(stream);
	return matches == 1000;
}

static bool
exports_as(const BfFilter *filter, BfBytes expected)
{
	BfBytes exported = export_filter(filter);
	bool same = same_bytes(exported, expected);

	free((void *) exported.data);
	return same;
}

static bool
survives_export(const Vector *vector, const BfFilter *filter)
{
	BfBytes exported = export_filter(filter);
	BfFilter again;
	BfError error;
	bool survives = import_filter(vector->format, exported, vector->family, &again, &error);

	if (survives)
	{
		survives = answers_match(vector, &again) && exports_as(&again, exported);
		free_filter(&again);
	}
	free((void *) exported.data);
	return survives;
}

/* Creates the filter anew. Only what no request can say is copied from the imported one. */
static BfFilter
empty_twin(const Vector *vector, const BfFilter *imported)
{
	BfFilter filter = new_filter(vector->family);
	BfForeignRequest request = vector->request;
	BfError error;
	bool is_folded = strstr(vector->file, "pyarrow_int") != NULL;
	bool has_old_sizing = strstr(vector->file, "legacy") || strstr(vector->file, "scalable_py2");

	request.sets_expansion = true;
	request.expansion = (int32_t) imported->expansion;
	bf_format_create(vector->format, &request, &filter, &error);
	filter.variant = imported->variant;
	if (vector->format == &bf_spark_format)
		filter.extra = imported->extra;
	if (is_folded || has_old_sizing)
	{
		filter.capacity = imported->capacity;
		filter.layer_count = 1;
		filter.layers[0] = imported->layers[0];
		filter.layers->count = 0;
		filter.layers->data = NULL;
	}
	bf_filter_prepare(&filter, &error);
	own_arrays(&filter);
	return filter;
}

static bool
rebuilds(const Vector *vector, const BfFilter *imported)
{
	BfFilter filter = empty_twin(vector, imported);
	FILE *stream = open_beside(vector->file, ".tsv");
	BfBytes expected = export_filter(imported);
	BfError error;
	bool same = true;

	for (Probe probe; next_probe(stream, vector->family, &probe) && probe.added;)
		same &= add_key(&filter, probe.key, &error);
	same &= exports_as(&filter, expected);
	free((void *) expected.data);
	free_filter(&filter);
	fclose(stream);
	return same;
}

static bool
is_refused(const Vector *vector, const BfFormat *format, BfBytes input, BfError *error)
{
	BfFilter filter;

	if (!import_filter(format, input, vector->family, &filter, error))
		return error->code == BF_BAD_DATA && strstr(error->message, format->kind.name) != NULL;
	free_filter(&filter);
	return false;
}

static bool
refuses_other_lengths(const Vector *vector, BfBytes file)
{
	BfError error;
	bool refused = is_refused(vector, vector->format, (BfBytes){file.data, file.size + 1}, &error);

	for (size_t size = 0; size < file.size; size += size < 400 || file.size - size < 99 ? 1 : 97)
		refused &= is_refused(vector, vector->format, (BfBytes){file.data, size}, &error);
	return refused;
}

static bool
is_recognized_by_others(const Vector *vector, BfBytes file)
{
	BfError error;
	bool recognized = true;

	for (const BfFormat *const *other = bf_formats; *other != &bf_redis_format; other++)
		if (strstr((*other)->kind.name, vector->system) == NULL)
			recognized &= is_refused(vector, *other, file, &error) &&
						  strstr(error.detail, vector->system) != NULL;
	return recognized;
}

static void
check_vector(const Vector *vector)
{
	BfBytes file = load_vector(vector);
	BfFilter filter;
	BfError error = {0};
	bool imported = import_filter(vector->format, file, vector->family, &filter, &error);

	CHECK(imported, "%s is imported %s", vector->file, imported ? "" : error.message);
	if (!imported)
		return;
	CHECK(answers_match(vector, &filter), "%s gives every answer", vector->file);
	if (strstr(vector->file, "legacy") != NULL)
		CHECK(survives_export(vector, &filter), "%s is exported in today's form", vector->file);
	else
		CHECK(exports_as(&filter, file), "%s is exported as it came", vector->file);
	/* That release rounded a new layer to whole bytes, and today's round to 64 bits. */
	if (strstr(vector->file, "legacy_2_2_0") == NULL)
		CHECK(rebuilds(vector, &filter), "%s is rebuilt from its keys", vector->file);
	CHECK(refuses_other_lengths(vector, file), "%s is refused if cut or extended", vector->file);
	if (vector->format != &bf_redis_format)
		CHECK(is_recognized_by_others(vector, file), "%s is named by the other importers",
			  vector->file);
	free_filter(&filter);
}

int
main(void)
{
	static const BfDigester digester = {openssl_begin, openssl_update, openssl_finish};
	FILE *index = open_beside("INDEX", ".tsv");
	Vector vector;
	int count = 0;

	bf_digester = &digester;
	context = EVP_MD_CTX_new();
	next_vector(index, &vector); /* the heading */
	for (; next_vector(index, &vector); count++)
		check_vector(&vector);
	CHECK(count == VECTOR_COUNT, "%d vectors were checked", count);
	fclose(index);
	EVP_MD_CTX_free(context);
	return checks_done();
}
