/* Tells a node's own file systems from those that several nodes may share. */
#pragma once

#include <linux/magic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/vfs.h>

static inline bool hf_file_system_is_local(const struct statfs *system)
{
    enum { ZFS_MAGIC = 0x2fc12fc1, BCACHEFS_MAGIC = (int)0xca451a4e };
    static const uint32_t local[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,      TMPFS_MAGIC,     RAMFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC, ZFS_MAGIC,       (uint32_t)BCACHEFS_MAGIC};
    for (unsigned i = 0; i < sizeof local / sizeof *local; i++)
        if ((uint32_t)system->f_type == local[i])
            return true;
    return false;
}
