/* Decides whether a join's clause can be true only for keys that a bf_keys index holds. */
#include "postgres.h"

#include "keys_index/planner/planner.h"

#include "access/stratnum.h"
#include "access/sysattr.h"
#include "access/transam.h"
#include "compat.h"
#include "keys/families.h"
#include "keys_index/options.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "scan/condition.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

/* Sampling and opening cost about as much as this many lookups, and as much again for each index.
 */
#define MIN_ROWS_PER_INDEX 500

/*
 * An estimate or a count of rows ruled out tells something of which keys a table has. Estimates can
 * be seen before the executor checks any privilege, so we check for ourselves. `userid` is the
 * owner of the view through which the table is read, if any.
 */
static bool
may_read_key(const RelOptInfo *table, const RangeTblEntry *entry, Expr *key)
{
	Oid user = OidIsValid(table->userid) ? table->userid : GetUserId();
	Bitmapset *columns = NULL;

	if (pg_class_aclcheck(entry->relid, user, ACL_SELECT) == ACLCHECK_OK)
		return true;
	pull_varattnos((Node *) key, table->relid, &columns);
	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
	{
		AttrNumber column = (AttrNumber) (i + FirstLowInvalidHeapAttributeNumber);

		if (column <= 0 ||
			pg_attribute_aclcheck(entry->relid, column, user, ACL_SELECT) != ACLCHECK_OK)
			return false;
	}
	return true;
}

/* A partition is read with the privileges of its parent, so it has `is_permitted` already. */
static bool
collect_leaves(PlannerInfo *root, BfLeaf own, bool is_permitted, /* NOLINT(misc-no-recursion) */
			   List **leaves)
{
	RangeTblEntry *entry = planner_rt_fetch(own.table->relid, root);
	bool is_table = entry->rtekind == RTE_RELATION;
	ListCell *cell;

	check_stack_depth();
	if (IS_DUMMY_REL(own.table))
		return true;
	if (entry->securityQuals != NIL ||
		(is_table && !is_permitted && !may_read_key(own.table, entry, own.key)))
		return false;
	if (!entry->inh)
	{
		*leaves = lappend(*leaves, memcpy(palloc(sizeof(BfLeaf)), &own, sizeof(BfLeaf)));
		return bf_is_heap_table(root, own.table);
	}
	foreach (cell, root->append_rel_list)
	{
		AppendRelInfo *link = lfirst(cell);
		BfLeaf child = {root->simple_rel_array[link->child_relid]};

		if (link->parent_relid != own.table->relid || child.table == NULL)
			continue;
		child.key = (Expr *) adjust_appendrel_attrs(root, (Node *) own.key, 1, &link);
		if (!collect_leaves(root, child, is_table, leaves))
			return false;
	}
	return true;
}

List *
bf_leaves_of(PlannerInfo *root, RelOptInfo *relation, Expr *key)
{
	List *leaves = NIL;

	return collect_leaves(root, (BfLeaf){relation, key}, false, &leaves) ? leaves : NIL;
}

/* Enums and rows have none here, because ALTER TYPE could change their keys during the query. */
static BfFamily
fixed_family_of(Oid type)
{
	Oid base = getBaseType(type);
	BfReadKey unused;

	return base < FirstGenbkiObjectId ? bf_find_family(base, &unused) : BF_FAMILY_NONE;
}

/*
 * Whether values that the clause calls equal are one key to an index of this type. That holds for
 * the type's own equality within one family. It fails for char = varchar, which ignores spaces that
 * the index keeps, and for float4 = float8 and date = timestamp, whose bytes differ.
 */
static bool
is_equality_of_keys(const OpExpr *clause, Oid indexed_type, Expr *key)
{
	Oid type = exprType((Node *) key);
	Oid collation = exprCollation((Node *) key);
	BfFamily family = fixed_family_of(indexed_type);

	if (family == BF_FAMILY_NONE || family != fixed_family_of(type))
		return false;

	Oid operators =
		lookup_type_cache(getBaseType(indexed_type), TYPECACHE_BTREE_OPFAMILY)->btree_opf;

	if (get_op_opfamily_strategy(clause->opno, operators) != BTEqualStrategyNumber)
		return false;
	if (type_is_collatable(type) &&
		!(OidIsValid(clause->inputcollid) && get_collation_isdeterministic(clause->inputcollid) &&
		  OidIsValid(collation) && get_collation_isdeterministic(collation)))
		return false;

	/* Text in another encoding must be converted to UTF-8, and some characters cannot be. */
	return GetDatabaseEncoding() == PG_UTF8 || GetDatabaseEncoding() == PG_SQL_ASCII ||
		   !(bf_is_text_family(family) || family == BF_FAMILY_JSONB);
}

/* Another extension's scan may return rows from elsewhere, as from a compressed copy of the table.
 */
static bool
has_unknown_scan(const RelOptInfo *table)
{
	ListCell *cell;

	foreach (cell, table->pathlist)
		if (IsA(lfirst(cell), CustomPath) && !bf_is_plain_scan(lfirst(cell)))
			return true;
	return false;
}

/*
 * The planner's own proof for a partial index may rest on the clauses of other joins, which need
 * not have been applied yet. Ours uses only the table's conditions, and that a matching key is not
 * NULL.
 */
static bool
covers_matching_rows(const IndexOptInfo *index, const BfLeaf *leaf)
{
	if (index->indpred == NIL)
		return true;

	NullTest *not_null = makeNode(NullTest);

	not_null->arg = leaf->key;
	not_null->nulltesttype = IS_NOT_NULL;
	return predicate_implied_by(index->indpred,
								lcons(not_null, list_copy(leaf->table->baserestrictinfo)), false);
}

static Oid
find_index(const BfLeaf *leaf, const OpExpr *clause, Expr *key)
{
	ListCell *cell;

	foreach (cell, leaf->table->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (index->relam >= FirstNormalObjectId && bf_is_keys_method(index->relam) &&
			match_index_to_operand((Node *) leaf->key, 0, index) &&
			is_equality_of_keys(
				clause, exprType((Node *) linitial_node(TargetEntry, index->indextlist)->expr),
				key) &&
			covers_matching_rows(index, leaf) && !has_unknown_scan(leaf->table))
			return index->indexoid;
	}
	return InvalidOid;
}

/*
 * Most joins have no index of an extension, and this spares them every catalog lookup. All
 * partitions would need one, so we look only at the first.
 */
static bool
may_have_index(const PlannerInfo *root, const RelOptInfo *relation)
{
	ListCell *cell;

	/* A parent's entry in this list comes before those of its children. */
	foreach (cell, planner_rt_fetch(relation->relid, root)->inh ? root->append_rel_list : NIL)
	{
		const AppendRelInfo *link = lfirst(cell);
		RelOptInfo *child = root->simple_rel_array[link->child_relid];

		if (link->parent_relid != relation->relid || child == NULL || IS_DUMMY_REL(child))
			continue;
		relation = child;
		if (!planner_rt_fetch(child->relid, root)->inh)
			break;
	}
	foreach (cell, relation->indexlist)
		if (lfirst_node(IndexOptInfo, cell)->relam >= FirstNormalObjectId)
			return true;
	return false;
}

/* The one base relation in the set, or NULL. */
static RelOptInfo *
only_relation(const PlannerInfo *root, Relids relations)
{
	int number;

	return bms_get_singleton_member(relations, &number) ? root->simple_rel_array[number] : NULL;
}

static bool
is_column(Expr *key)
{
	return IsA(IsA(key, RelabelType) ? ((RelabelType *) key)->arg : key, Var);
}

static bool
match_clause(PlannerInfo *root, RelOptInfo *probing, RelOptInfo *listed, RestrictInfo *info,
			 BfJoinTest *test)
{
	const OpExpr *clause = (OpExpr *) info->clause;
	bool is_key_left = bms_is_subset(info->left_relids, probing->relids);
	Relids of_key = is_key_left ? info->left_relids : info->right_relids;
	Relids of_list = is_key_left ? info->right_relids : info->left_relids;
	RelOptInfo *table = only_relation(root, of_list);
	Expr *listed_key = list_nth(clause->args, is_key_left ? 1 : 0);
	ListCell *cell;

	*test =
		(BfJoinTest){.key = list_nth(clause->args, is_key_left ? 0 : 1), .answer = BF_NO_ANSWER};
	if (table == NULL || !may_have_index(root, table) || !bms_is_subset(of_key, probing->relids) ||
		!bms_is_subset(of_list, listed->relids))
		return false;

	/* We compute the key for every row, though the join might not have needed it for all. */
	if (!bf_key_can_be_read_early(test->key, BF_ANY_RELATION))
		return false;

	/* An outer join below may add rows of NULLs, of which an expression could make any key. */
	if (table != listed && !is_column(listed_key))
		return false;
	foreach (cell, bf_leaves_of(root, table, listed_key))
	{
		Oid index = find_index(lfirst(cell), clause, test->key);

		if (!OidIsValid(index))
			return false;
		test->indexes = lappend_oid(test->indexes, index);
	}
	if (test->indexes == NIL ||
		probing->rows < MIN_ROWS_PER_INDEX * (1.0 + list_length(test->indexes)))
		return false;
	test->passing = bf_estimate_passing(root, only_relation(root, of_key), probing->rows, test);
	return true;
}

bool
bf_match_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *probing, RelOptInfo *listed,
			  JoinType type, List *clauses, BfJoinTest *best)
{
	ListCell *cell;

	best->passing = 1;
	foreach (cell, clauses)
	{
		RestrictInfo *info = lfirst_node(RestrictInfo, cell);
		BfJoinTest test;

		/* A WHERE clause above an outer join does not decide which rows match. */
		if (!info->can_join || (IS_OUTER_JOIN(type) && RINFO_IS_PUSHED_DOWN(info, join->relids)))
			continue;
		if (match_clause(root, probing, listed, info, &test) && test.passing < best->passing)
			*best = test;
	}
	return best->passing < 1;
}
