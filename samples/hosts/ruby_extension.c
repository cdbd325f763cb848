// A Ruby extension with one method: `triangle(n)` adds up 1 to n.
#include <ruby.h>

static VALUE triangle(VALUE self, VALUE limit)
{
    long sum = 0, n = NUM2LONG(limit);          // count: 3
    for (long i = 1; i <= n; i++)               // count: 303
        sum += i;                               // count: 300
    return LONG2NUM(sum);                       // count: 3
}

void Init_ruby_extension(void)
{
    rb_define_global_function("triangle", triangle, 1);     // count: 1
}
