#!/usr/bin/env bats
# bats file_tags=matrix
# The Grafana dashboard's queries, put to a real Prometheus that scrapes what the hooks write.

load lib/common

readonly DASHBOARD=$CHECKOUT/conf/grafana-dashboard.json

start_prometheus() {
	put n1 /root/prometheus.yml <<-EOF
		global: { scrape_interval: 250ms }
		scrape_configs:
		  - { job_name: node, metrics_path: /tidynode.prom, static_configs: [targets: ['n1:9100']] }
	EOF
	spawn root n1 python3 -m http.server --directory /scratch/metrics 9100
	spawn root n1 prometheus --config.file /root/prometheus.yml --storage.tsdb.path /root/data \
		--scrape.discovery-reload-interval 100ms --web.listen-address n1:9090
}

# query EXPRESSION: with Grafana's variables filled in. Prints "LABELS => VALUE" for each result.
query() {
	local expression=${1//\$node/n1:9100}
	on n1 promtool query instant http://n1:9090 "${expression//\$__rate_interval/1h}" |
		sed 's/ @\[.*//'
}

# panel TITLE: the results of its queries.
panel() {
	jq --raw-output --arg title "$1" '.panels[] | select(.title == $title) | .targets[].expr' \
		"$DASHBOARD" | while read -r expression; do query "$expression"; done
}

has_results() {
	[[ $(query "$1" 2>/dev/null) ]]
}

@test "every panel of the dashboard has figures, and shows a node's fault" {
	start_cluster --nodes n1
	on n1 mkdir /scratch/metrics
	configure n1 <<-EOF
		mode = enforce
		metrics { file = /scratch/metrics/tidynode.prom }
		file '/absent' { failures = 1 }
	EOF
	run_hook n1 prolog 9001 alice
	start_prometheus
	wait_until has_results tidynode_enforcing

	as alice n1 sh -c 'echo data >/tmp/file'
	run_hook n1 epilog 9001 alice
	run_hook n1 prolog 9002 alice
	refute on n1 tidynode check
	wait_until has_results 'tidynode_faults > 0'

	mapfile -t expressions < <(jq --raw-output '.panels[].targets[].expr' "$DASHBOARD")
	assert [ "${#expressions[@]}" -ge 14 ]
	for expression in "${expressions[@]}"; do
		run query "$expression"
		assert_output --regexp ' => [0-9]'
		refute_output --partial NaN
	done
	assert_equal "$(panel Nodes; panel 'In report mode'; panel 'With a fault')" \
		$'{} => 1\n{} => 0\n{} => 1'
	assert_equal "$(panel 'Invalid configuration'; panel 'No check for an hour')" $'{} => 0\n{} => 0'
	assert_equal "$(panel 'Failing checks')" \
		'{check="file /absent", instance="n1:9100", on_failure="drain"} => 1'
	assert_regex "$(panel 'Things removed each minute')" '^\{kind="files", mode="enforce"\} => [^{]*$'

	[[ $(jq '.templating.list[].query' "$DASHBOARD") =~ label_values\((.*),\ (.*)\) ]]
	assert_equal "$(query "count by (${BASH_REMATCH[2]}) (${BASH_REMATCH[1]})")" \
		'{instance="n1:9100"} => 1'
}
