/* Prints what the tools interface offers, a line for each thing, with tabs between the fields. */
#include "tests/mpi/tools/variables.h"

static char name[128], description[512];

#define NAME        \
    name, &(int)    \
    {               \
        sizeof name \
    }
#define DESCRIPTION        \
    description, &(int)    \
    {                      \
        sizeof description \
    }

static void print_name_of(MPI_T_enum names, int index)
{
    char item[64];
    CHECK_OK(MPI_T_enum_get_item(names, index, NULL, item, &(int){sizeof item}));
    printf("\t%s", item);
}

int main(void)
{
    MPI_T_enum names;
    int count, kind;
    int error = MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    if (error) {
        puts(error == MPI_T_ERR_CANNOT_INIT ? "cannot init" : "another error");
        return 1;
    }
    CHECK_OK(MPI_T_cvar_get_num(&count));
    for (int i = 0; i < count; i++) {
        CHECK_OK(MPI_T_cvar_get_info(i, NAME, NULL, NULL, &names, DESCRIPTION, NULL, &kind));
        const char *scope = kind == MPI_T_SCOPE_LOCAL ? "local" : kind == MPI_T_SCOPE_ALL_EQ ? "equal" : "fixed";
        printf("setting\t%s\t%s\t%s", name, description, scope);
        if (names)
            print_name_of(names, setting(name));
        else
            printf("\t%d", setting(name));
        puts("");
    }
    CHECK_OK(MPI_T_pvar_get_num(&count));
    for (int i = 0; i < count; i++) {
        static const char *const classes[] = {[MPI_T_PVAR_CLASS_LEVEL] = "level",
                                              [MPI_T_PVAR_CLASS_COUNTER] = "counter",
                                              [MPI_T_PVAR_CLASS_AGGREGATE] = "aggregate",
                                              [MPI_T_PVAR_CLASS_TIMER] = "timer"};
        CHECK_OK(MPI_T_pvar_get_info(i, NAME, NULL, &kind, NULL, NULL, DESCRIPTION, NULL, NULL, NULL, NULL));
        printf("variable\t%s\t%s\t%s\n", name, description, classes[kind]);
    }
    CHECK_OK(MPI_T_event_get_num(&count));
    for (int i = 0; i < count; i++) {
        int elements = 0;
        CHECK_OK(MPI_T_event_get_info(i, NAME, NULL, NULL, NULL, &elements, &names, NULL, DESCRIPTION, NULL));
        printf("event\t%s\t%s", name, description);
        for (int k = 0; k < elements; k++)
            print_name_of(names, k);
        puts("");
    }
    return MPI_T_finalize();
}
