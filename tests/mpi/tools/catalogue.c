/* What the tools interface says about itself, its handles, and its errors. It works before and after MPI. */
// RUN: -n 1
#include <pthread.h>

#include "tests/mpi/tools/variables.h"

enum { MOST = 128 };

static void check_nothing_works(void)
{
    int number;
    CHECK_EQUAL(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_category_changed(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_cvar_read(MPI_T_CVAR_HANDLE_NULL, &number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_source_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}

static void check_each_is_listed_once(int (*list)(int, int, int *), int total)
{
    int categories, seen[MOST] = {0};
    CHECK_OK(MPI_T_category_get_num(&categories));
    for (int category = 0; category < categories; category++) {
        int indices[MOST];
        memset(indices, -1, sizeof indices);
        CHECK_OK(list(category, 1, indices));
        CHECK_EQUAL(indices[1], -1);
        CHECK_OK(list(category, MOST - 1, indices));
        for (int *index = indices; *index >= 0; index++)
            seen[*index]++;
    }
    for (int i = 0; i < MOST; i++)
        CHECK_EQUAL(seen[i], i < total);
    CHECK_EQUAL(list(categories, 0, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(list(0, -1, NULL), MPI_T_ERR_INVALID);
}

static void test_categories(void)
{
    int cvars, pvars, events, categories, root, stamps[2];
    CHECK_OK(MPI_T_category_changed(&stamps[0]));
    CHECK_OK(MPI_T_cvar_get_num(&cvars));
    CHECK_OK(MPI_T_pvar_get_num(&pvars));
    CHECK_OK(MPI_T_event_get_num(&events));
    CHECK_OK(MPI_T_category_get_num(&categories));
    CHECK_OK(MPI_T_category_get_index("holdfast", &root));
    CHECK_EQUAL(root, categories - 1);
    check_each_is_listed_once(MPI_T_category_get_cvars, cvars);
    check_each_is_listed_once(MPI_T_category_get_pvars, pvars);
    check_each_is_listed_once(MPI_T_category_get_events, events);
    check_each_is_listed_once(MPI_T_category_get_categories, categories - 1);
    for (int category = 0; category <= root; category++) {
        char name[64];
        int index, counts[4];
        CHECK_OK(MPI_T_category_get_info(category, name, &(int){sizeof name}, NULL, NULL, &counts[0], &counts[1],
                                         &counts[2]));
        CHECK_OK(MPI_T_category_get_num_events(category, &counts[3]));
        CHECK_OK(MPI_T_category_get_index(name, &index));
        CHECK_EQUAL(index, category);
        cvars -= counts[0];
        pvars -= counts[1];
        categories -= counts[2];
        events -= counts[3];
    }
    CHECK(!cvars && !pvars && !events && categories == 1);
    CHECK_OK(MPI_T_category_changed(&stamps[1]));
    CHECK_EQUAL(stamps[0], stamps[1]);
}

static void test_names(void)
{
    char name[8] = "unused!";
    int index, room = 4;
    CHECK_OK(MPI_T_cvar_get_index("HOLDFAST_EAGER_LIMIT", &index));
    CHECK_OK(MPI_T_cvar_get_info(index, name, &room, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    CHECK(!memcmp(name, "HOL\0ed!", 8) && room == sizeof "HOLDFAST_EAGER_LIMIT");
    CHECK_EQUAL(MPI_T_cvar_get_index("holdfast_eager_limit", &index), MPI_T_ERR_INVALID_NAME);
    CHECK_EQUAL(MPI_T_cvar_get_index(NULL, &index), MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_cvar_get_info(-1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_OK(MPI_T_pvar_get_index("bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE, &index));
    CHECK_EQUAL(MPI_T_pvar_get_index("bytes_sent", MPI_T_PVAR_CLASS_TIMER, &index), MPI_T_ERR_INVALID_NAME);
}

static void test_control_variables(void)
{
    CHECK_EQUAL(change_setting("HOLDFAST_EAGER_LIMIT", -1), MPI_T_ERR_INVALID);
    CHECK_EQUAL(change_setting("HOLDFAST_EAGER_LIMIT", (1 << 20) + 1), MPI_T_ERR_INVALID);
    CHECK_EQUAL(change_setting("HOLDFAST_EAGER_MEMORY", 1), MPI_T_ERR_CVAR_SET_NEVER);
    CHECK_OK(change_setting("HOLDFAST_EAGER_LIMIT", 1 << 20));
    MPI_T_cvar_handle handle = cvar_named("HOLDFAST_EAGER_LIMIT"), stale = handle;
    CHECK_OK(MPI_T_cvar_handle_free(&handle));
    CHECK(handle == MPI_T_CVAR_HANDLE_NULL);
    CHECK_EQUAL(MPI_T_cvar_read(stale, &(int){0}), MPI_T_ERR_INVALID_HANDLE);

    MPI_T_enum choices;
    char name[32];
    int index, count, value;
    CHECK_OK(MPI_T_cvar_get_index("HOLDFAST_IO_SYNC_ON_CLOSE", &index));
    CHECK_OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, &choices, NULL, NULL, NULL, NULL));
    CHECK_OK(MPI_T_enum_get_info(choices, &count, name, &(int){sizeof name}));
    CHECK(count == 2 && !strcmp(name, "sync_on_close"));
    CHECK_OK(MPI_T_enum_get_item(choices, 1, &value, name, &(int){sizeof name}));
    CHECK(value == 1 && !strcmp(name, "always"));
    CHECK_EQUAL(MPI_T_enum_get_item(choices, 2, &value, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &count, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

static void test_performance_handles(void)
{
    struct meters one = start_meters(), other = start_meters();
    MPI_T_pvar_handle level = meter(&one, "posted_receives"), timer = meter(&one, "sleep_time");
    unsigned long long value = 0;
    CHECK_EQUAL(MPI_T_pvar_start(one.session, level), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQUAL(MPI_T_pvar_reset(one.session, level), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQUAL(MPI_T_pvar_write(one.session, level, &value), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQUAL(MPI_T_pvar_readreset(one.session, level, &value), MPI_T_ERR_PVAR_NO_ATOMIC);
    CHECK_EQUAL(MPI_T_pvar_read(other.session, level, &value), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_read(one.session, MPI_T_PVAR_ALL_HANDLES, &value), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_read((MPI_T_pvar_session)level, level, &value), MPI_T_ERR_INVALID_SESSION);
    CHECK_EQUAL(MPI_T_pvar_write(one.session, timer, &(double){-1}), MPI_T_ERR_INVALID);
    CHECK_OK(MPI_T_pvar_write(one.session, timer, &(double){1.5}));
    CHECK(seconds_in(&one, "sleep_time") == 1.5 && seconds_in(&other, "sleep_time") == 0);
    CHECK_OK(MPI_T_pvar_handle_free(one.session, &timer));
    CHECK(timer == MPI_T_PVAR_HANDLE_NULL);
    CHECK_OK(MPI_T_pvar_session_free(&one.session));
    CHECK(one.session == MPI_T_PVAR_SESSION_NULL);
    CHECK_EQUAL(MPI_T_pvar_read(other.session, level, &value), MPI_T_ERR_INVALID_HANDLE);
}

static void check_is_empty_and_free(MPI_Info info)
{
    int keys;
    CHECK_OK(MPI_Info_get_nkeys(info, &keys));
    CHECK_EQUAL(keys, 0);
    CHECK_OK(MPI_Info_free(&info));
}

static void test_sources_and_hints(void)
{
    MPI_T_source_order order;
    MPI_Count rate, most, times[2];
    MPI_Info info;
    int sources;
    CHECK_OK(MPI_T_source_get_num(&sources));
    CHECK_OK(MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, &order, &rate, &most, &info));
    check_is_empty_and_free(info);
    CHECK_OK(MPI_T_source_get_timestamp(0, &times[0]));
    CHECK_OK(MPI_T_source_get_timestamp(0, &times[1]));
    CHECK(order == MPI_T_SOURCE_ORDERED && rate == 1000000000 && times[0] <= times[1] && times[1] < most);
    CHECK_EQUAL(MPI_T_source_get_timestamp(sources, times), MPI_T_ERR_INVALID_INDEX);

    MPI_T_event_registration registration;
    CHECK_OK(MPI_T_event_handle_alloc(0, NULL, MPI_INFO_NULL, &registration));
    CHECK_OK(MPI_T_event_handle_set_info(registration, MPI_INFO_ENV));
    CHECK_OK(MPI_T_event_handle_get_info(registration, &info));
    check_is_empty_and_free(info);
    CHECK_OK(MPI_T_event_callback_set_info(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_ENV));
    CHECK_OK(MPI_T_event_callback_get_info(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, &info));
    check_is_empty_and_free(info);
    CHECK_EQUAL(MPI_T_event_register_callback(registration, 5, MPI_INFO_NULL, NULL, NULL), MPI_T_ERR_INVALID);
    CHECK_OK(MPI_T_event_handle_free(registration, NULL, NULL));
    CHECK_EQUAL(MPI_T_event_handle_free(registration, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

static void *use_from_thread(void *unused)
{
    for (int round = 0; round < 100; round++) {
        int provided;
        CHECK_OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
        CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
        struct meters meters = start_meters();
        CHECK_EQUAL(reading(&meters, "messages_sent"), 0);
        CHECK_OK(MPI_T_pvar_session_free(&meters.session));
        CHECK_OK(MPI_T_finalize());
    }
    return unused;
}

int main(int argc, char **argv)
{
    check_nothing_works();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_create(&threads[i], NULL, use_from_thread, NULL));
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_join(threads[i], NULL));
    check_nothing_works();

    CHECK_EQUAL(MPI_T_init_thread(-5, &(int){0}), MPI_T_ERR_INVALID);
    start_tools();
    test_categories();
    test_names();
    test_control_variables();
    test_performance_handles();
    test_sources_and_hints();

    MPI_Init(&argc, &argv);
    CHECK_EQUAL(setting("HOLDFAST_EAGER_LIMIT"), 1 << 20);
    CHECK_OK(MPI_Finalize());
    test_categories();
    MPI_T_cvar_handle forgotten = cvar_named("HOLDFAST_EAGER_LIMIT");
    CHECK_OK(MPI_T_finalize());
    check_nothing_works();
    start_tools();
    CHECK_EQUAL(MPI_T_cvar_read(forgotten, &(int){0}), MPI_T_ERR_INVALID_HANDLE);
    CHECK_OK(MPI_T_finalize());
    puts("finished");
    return 0;
}
