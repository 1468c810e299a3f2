#include "state/trash.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "state/state.h"

#define TRASHES STATE_LASTING "/trashes"
#define KIND "tidynode-trash"
enum {
	VERSION = 1
};

int trash_verify(const struct safe_dir *dir)
{
	struct stat stat;
	if (fstat(dir->fd, &stat) < 0)
		return -errno;

	bool closed = (stat.st_mode & (S_IRWXG | S_IRWXO)) == 0;
	bool named = strcmp(strrchr(dir->path, '/') + 1, TRASH_NAME) == 0;
	return dir->root_only && closed && named ? 0 : -EPERM;
}

int trash_list(const char *path, struct safe_dir *trash, struct strings *names)
{
	int rc = safe_dir_open(trash, path) ?: trash_verify(trash);
	if (rc < 0)
		return rc == -ENOENT ? 0 : rc;

	return folder_list(trash->fd, ".", names);
}

int trash_count(const char *path)
{
	auto_safe_dir struct safe_dir trash = SAFE_DIR_NONE;
	auto_strings struct strings names = { 0 };

	return trash_list(path, &trash, &names) ?: (int)names.count;
}

int trash_remember(const char *path)
{
	const char *name = TEXT("%016" PRIx64, text_hash(path));
	struct record record;

	if (state_load(TRASHES, name, KIND, VERSION, &record) >= 0)
		return 0;
	record_start(&record, KIND, VERSION);
	record_put(&record, "path", path);
	return state_store(TRASHES, name, &record, FILE_DURABLE);
}

int trash_list_remembered(struct strings *paths)
{
	auto_strings struct strings names = { 0 };
	struct record record;
	int rc = state_list(TRASHES, &names);

	for (size_t i = 0; i < names.count; i++) {
		int read_rc = state_load(TRASHES, names.items[i], KIND, VERSION, &record);

		if (record_is_damaged(read_rc))
			rc = -EBADMSG;
		else if (read_rc >= 0 && strings_add(paths, record_get(&record, "path") ?: "") < 0)
			return -ENOMEM;
	}
	return rc;
}

void trash_forget_damaged(void)
{
	auto_strings struct strings names = { 0 };
	struct record record;

	(void)state_list(TRASHES, &names);
	for (size_t i = 0; i < names.count; i++)
		if (record_is_damaged(state_load(TRASHES, names.items[i], KIND, VERSION, &record)))
			(void)state_remove(TRASHES, names.items[i]);
}
