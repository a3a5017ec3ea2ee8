/* On a shared file system, ranks compare inode numbers to check that they opened the same file. That fails on local
 * file systems, where identically installed nodes often give different files the same number. There rank 0 locks a byte
 * instead, and another rank sees the lock only if it has the same file. */
#include "libmpi/io/identity.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "libmpi/io/storage.h"

enum { LUSTRE_MAGIC = 0x0bd00bd0, GPFS_MAGIC = 0x47504653, CEPH_MAGIC = 0x00c36400 };

static bool has_stable_inodes(const struct hf_file *file)
{
    struct statfs system;
    return file->is_local ||
           (!fstatfs(file->descriptor, &system) && (system.f_type == NFS_SUPER_MAGIC || system.f_type == LUSTRE_MAGIC ||
                                                    system.f_type == GPFS_MAGIC || system.f_type == CEPH_MAGIC));
}

/* Returns the open file's identity. For anything but a regular file it returns zeroes, which turn off the comparison
 * with rank 0's file, since a path such as /dev/null is rightly a different file on each node. */
static struct hf_file_identity describe(const struct hf_file *file)
{
    struct stat status;
    if (fstat(file->descriptor, &status) || !S_ISREG(status.st_mode))
        return (struct hf_file_identity){0};
    return (struct hf_file_identity){.inode = has_stable_inodes(file) ? (MPI_Count)(status.st_ino & INT64_MAX) : 0,
                                     .size = status.st_size,
                                     .name_hash = (MPI_Count)(hf_hash_text(0, file->name) & INT64_MAX)};
}

struct hf_file_identity hf_identity_mark(const struct hf_file *file)
{
    struct hf_file_identity identity = describe(file);
    /* Lock a byte far beyond any data, chosen at random so that other groups that open the file lock different ones. */
    MPI_Count byte = INT64_MAX / 2 + (MPI_Count)(hf_random_id() >> 8);
    if (identity.inode && file->is_local &&
        hf_storage_try_lock(file, file->mode & MPI_MODE_RDONLY ? F_RDLCK : F_WRLCK, byte, 1))
        identity.mark = byte;
    return identity;
}

void hf_identity_unmark(const struct hf_file *file, const struct hf_file_identity *identity)
{
    if (identity->mark)
        hf_storage_try_lock(file, F_UNLCK, identity->mark, 1);
}

static bool lacks_mark(const struct hf_file *file, MPI_Count byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return !fcntl(file->descriptor, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

bool hf_identity_differs(const struct hf_file *file, const struct hf_file_identity *first)
{
    struct hf_file_identity own = describe(file);
    if (!own.inode || !first->inode)
        return false;
    /* A read-only file may be a separate copy on each node, so accept it if its size matches that of rank 0's file, or
     * if its name differs. The same name with another size suggests a bad copy. */
    if (file->mode & MPI_MODE_RDONLY && (own.size == first->size || own.name_hash != first->name_hash))
        return false;
    return first->mark && file->is_local ? lacks_mark(file, first->mark) : own.inode != first->inode;
}
