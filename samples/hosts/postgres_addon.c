// A PostgreSQL add-on with one function: `triangle(n)` adds up 1 to n.
#include "postgres.h"
#include "fmgr.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(triangle);

Datum triangle(PG_FUNCTION_ARGS)
{
    int32 sum = 0, n = PG_GETARG_INT32(0);      // count: 3
    for (int32 i = 1; i <= n; i++)              // count: 303
        sum += i;                               // count: 300
    PG_RETURN_INT32(sum);                       // count: 3
}
