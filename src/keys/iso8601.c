/* Checks only the form of the text. The type's input function then checks the values. */
#include "postgres.h"

#include "keys/iso8601.h"

#include "keys/families.h"

/* Steps past the pattern, in which 9 stands for any digit, if the text starts with it. */
static bool
accept_pattern(const char **text, const char *pattern)
{
	const char *next = *text;

	for (; *pattern != '\0'; pattern++, next++)
		if (*pattern == '9' ? *next < '0' || *next > '9' : *next != *pattern)
			return false;
	*text = next;
	return true;
}

static bool
accept_time(const char **text)
{
	if (!accept_pattern(text, "99:99:99") && !accept_pattern(text, "999999"))
		return accept_pattern(text, "99:99");
	if (accept_pattern(text, ".9"))
		*text += strspn(*text, "0123456789");
	return true;
}

static bool
accept_offset(const char **text)
{
	if (!accept_pattern(text, "+99") && !accept_pattern(text, "-99"))
		return accept_pattern(text, "Z");

	/* PostgreSQL itself writes seconds in the offsets of old local times. */
	(void) (accept_pattern(text, ":99:99") || accept_pattern(text, ":99") ||
			accept_pattern(text, "99"));
	return true;
}

static bool
is_iso8601(const char *text, BfFamily family)
{
	if (family == BF_FAMILY_TIME)
		return accept_time(&text) && *text == '\0';
	if (!accept_pattern(&text, "9999-99-99") && !accept_pattern(&text, "99999999"))
		return false;
	if (*text == '\0' || family == BF_FAMILY_DATE)
		return *text == '\0' && family != BF_FAMILY_TIMESTAMPTZ;
	if ((!accept_pattern(&text, "T") && !accept_pattern(&text, " ")) || !accept_time(&text))
		return false;
	return (family == BF_FAMILY_TIMESTAMP || accept_offset(&text)) && *text == '\0';
}

char *
bf_check_iso8601(char *string, BfFamily family)
{
	if (strcmp(string, "infinity") == 0 || strcmp(string, "-infinity") == 0)
		return string;
	if (!is_iso8601(string, family))
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("text key \"%s\" is not an ISO 8601 %s", string, bf_family_name(family)),
				errhint("Write it like %s, or cast the key to %s.",
						bf_family_rules(family)->iso8601, bf_family_name(family)));

	/* The meaning of Z depends on timezone_abbreviations, so it is replaced by its offset. */
	int last = (int) strlen(string) - 1;

	return string[last] == 'Z' ? psprintf("%.*s+00", last, string) : string;
}
