# Print each part of a release's JSON documents, $old, that today's, $new, lack or have changed.
# Today's may have more fields, and more objects in an array that was not empty.

# Of messages for people, and of times, pids and sizes on disk, only the type has to stay.
def comparable:
	walk(if type == "object" then
		(if has("valid") then ["cause"] else [] end + [
			"why", "text", "reason", "detail", "problem", "mend", "evicted_by",
			"time", "duration_ms", "since", "id", "pid", "bytes", "cpu_ms", "peak_memory_kib"
		]) as $varying
		| with_entries(
			if .key | IN($varying[]) then .value |= type
			elif .key == "problems" then .value |= (map(type) | unique)
			else . end)
	elif type == "string" then gsub("[0-9]{16}"; "GENERATION")
	else . end);

def lost($today; $path):
	if type == "object" and ($today | type) == "object" then
		keys[] as $key
		| if $today | has($key) then .[$key] | lost($today[$key]; "\($path).\($key)")
		else "\($path).\($key) is missing" end
	elif type == "array" and ($today | type) == "array" and (.[0] | type) == "object" then
		# Order is free, so each object is compared with the one that is most like it.
		to_entries[] as {$key, $value}
		| [($today[], null) as $other | [$value | lost($other; "\($path)[\($key)]")]]
		| (.[:-1] | min_by(length)) // .[-1] | .[]
	elif . != $today then "\($path) was \(tojson) and is \($today | tojson)"
	else empty end;

$old | comparable | lost($new | comparable; "")
