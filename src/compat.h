/* What differs between PostgreSQL 14 and 18, where more than one file meets it. */
#ifndef BF_COMPAT_H
#define BF_COMPAT_H

#include "catalog/namespace.h"
#include "catalog/pg_namespace_d.h"
#include "catalog/pg_proc_d.h"
#include "catalog/storage.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "utils/guc.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#if PG_VERSION_NUM < 150000
#define CUSTOMPATH_SUPPORT_PROJECTION 0
#define MarkGUCPrefixReserved(prefix) EmitWarningsOnPlaceholders(prefix)
#endif

#if PG_VERSION_NUM < 150000
#define RelationCreateStorage(locator, persistence, register_delete)                               \
	RelationCreateStorage(locator, persistence)
#endif

#if PG_VERSION_NUM < 160000
#define RelFileLocator RelFileNode
#define RelFileLocatorEquals RelFileNodeEquals
#define PGIOAlignedBlock PGAlignedBlock
#define TU_UpdateIndexes bool
#define object_aclcheck(catalog, object, role, mode)                                               \
	((catalog) == ProcedureRelationId ? pg_proc_aclcheck(object, role, mode)                       \
									  : pg_namespace_aclcheck(object, role, mode))
#define rd_locator rd_node
#define rd_newRelfilelocatorSubid rd_newRelfilenodeSubid
#define smgr_rlocator smgr_rnode
#define BF_LOCATOR_OF(storage) ((storage)->smgr_rnode.node)
#define relation_set_new_filelocator relation_set_new_filenode
#define bf_translate_to_child(root, node, child, parent)                                           \
	adjust_appendrel_attrs_multilevel(root, node, (child)->relids, (parent)->relids)
#else
#define bf_translate_to_child adjust_appendrel_attrs_multilevel
#define BF_LOCATOR_OF(storage) ((storage)->smgr_rlocator.locator)
#endif

#if PG_VERSION_NUM < 170000
#define SearchPathMatcher OverrideSearchPath
#define GetSearchPathMatcher GetOverrideSearchPath
#define SearchPathMatchesCurrentEnvironment OverrideSearchPathMatchesCurrent
#define BF_LOCAL_XID (MyProc->lxid)
#else
#define BF_LOCAL_XID (MyProc->vxid.lxid)
#endif

#if PG_VERSION_NUM < 180000
#define ConditionalLockTuple(relation, row, mode, log_failure)                                     \
	ConditionalLockTuple(relation, row, mode)
#define pgstat_report_vacuum(table, shared, live, dead, start)                                     \
	((void) (start), pgstat_report_vacuum(table, shared, live, dead))
#define BF_RELATION_PATH(storage) relpath((storage)->smgr_rlocator, MAIN_FORKNUM)
#define BF_RUN_ONCE_PARAMETER , bool execute_once
#define BF_RUN_ONCE_ARGUMENT , execute_once
#else
#define BF_RUN_ONCE_PARAMETER
#define BF_RUN_ONCE_ARGUMENT
#define BF_RELATION_PATH(storage) pstrdup(relpath((storage)->smgr_rlocator, MAIN_FORKNUM).str)
#endif

#endif
