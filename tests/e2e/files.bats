#!/usr/bin/env bats
# Host files, config files and YAML, as people save them.
# shellcheck disable=SC2016,SC2154

load common

# The plan's rows, without its heading.
plan() {
    launch 0 --dry-run "$@"
    rows=$(tail -n +2 <<<"$output" | tr -s ' ' | paste -sd '|')
}

@test "a host file may be saved in any way" {
    text=$'# hosts\n\nn1 slots=2 max-slots=8\n\tN2:1 user=me # two\nn[3-4] 1\nn1\tCPU=1\nn2 1 all.q@n2 UNDEFINED'
    printf '%s' "$text" >plain
    printf '\xef\xbb\xbf%s\r\n' "${text//$'\n'/$'\r\n'}" >windows
    printf '%s\r' "${text//$'\n'/$'\r'}" >mac
    iconv -f UTF-8 -t UTF-16 plain >powershell
    for file in plain windows mac powershell; do
        plan -f $file x
        same "$rows" "0-1,5 n1 x none|2,6 N2 x none|3 n3 x none|4 n4 x none"
    done
}

@test "a malformed host file gives the file, the line and the cause" {
    while IFS='|' read -r line cause; do
        printf 'n1\n%s\n' "$line" >hosts
        launch 125 -f hosts x </dev/null
        contains "$stderr" "mpiexec: hosts:2: $cause"
    done <<'END'
n2 slot=2|"slot=2" is not one of slots=
n2:2 slots=3|two slot counts, 2 and 3
n2 user=-oProxyCommand=x|"-oProxyCommand=x" is not a user name
n2;reboot|"n2;reboot" is not a host name
n2 n3|"n3" is not a slot count
END
    echo '# none' >hosts
    launch 125 -f hosts x
    same "$stderr" "mpiexec: hosts: the file names no host"
    launch 125 -f /dev/zero x
    contains "$stderr" "larger than the limit of 64 MiB"
    echo 'n1 slots=1 max-slots=2' >hosts
    launch 125 -f hosts -n 3 x
    contains "$stderr" "n1 would get 3 ranks, and may have at most 2"
}

@test "--configfile and --app take a program on each line" {
    printf '\xef\xbb\xbf# two\r\n-l -genv B 2\r\n-n 1 -env A "a #b" sh -c '"'echo \$A\$B'"' # first\r\n\r\n-n 2 -host n1 hostname :' >apps
    for option in -configfile --app; do
        launch 0 $option apps
        same "$(sorted)" $'[0] a #b2\n[1] n1\n[2] n1'
    done
    printf -- '-n 1 true\n-n x true\n' >apps
    launch 125 --app apps
    contains "$stderr" 'apps:2: -n: "x" is not a number'
    launch 125 --app apps true
    contains "$stderr" "give the programs in one way"
    : >apps
    launch 125 --app apps
    same "$stderr" "mpiexec: apps: the file names no program"
}

@test "-config takes OSC's grammar" {
    cat >osc <<'END'
B1 b1 : ./io -d /scratch   # two slots of b1
a*    : ./solver
none  : ./never
-n 5  : ./worker "x y"
END
    plan -H a1:2,a2:1,b1:3 -config osc
    same "$rows" "0-1 b1 ./io -d /scratch none|2 a1 ./solver none|3 a2 ./solver none|4 a1 ./worker 'x y' none|5 b1 ./worker 'x y' none"
    plan -H a1:2,a2:1,b1:3 -n 3 -conf - <osc
    same "$rows" "0-1 b1 ./io -d /scratch none|2 a1 ./solver none"
    launch 0 -H n1:2,n2 -l -config - <<<$'n2 : hostname\n-n 9 : hostname'
    same "$(sorted | xargs)" "[0] n2 [1] n1 [2] n1"
    launch 125 -config - <<<$'\n./solver'
    same "$stderr" "mpiexec: -:2: no colon between the hosts and the program"
}

@test "defaults come from the site, the user, the environment and the command line, in that order" {
    cp -a "$PREFIX" install
    mkdir -p install/etc/rollcall home/.config/rollcall
    printf 'np: 1\nfanout: 1\ngrace: 1\ntimeout: 100\ngenv: {A: site, B: site}\n' >install/etc/rollcall/rollcall.yaml
    printf '\xef\xbb\xbfNP: 2\r\nfanout: 2\r\n# note\r\ngrace: 2\r\ngenv: [B=user]' >home/.config/rollcall/rollcall.yaml
    launcher=(env -u XDG_CONFIG_HOME HOME="$WORK/home" ROLLCALL_FANOUT=3 ROLLCALL_GRACE=3 install/bin/mpiexec.rollcall)
    run -0 "${launcher[@]}" --grace 4 --show-config
    contains "$output" "timeout: 100  # $WORK/install/etc/rollcall/rollcall.yaml:4"
    contains "$output" "np: 2  # $WORK/home/.config/rollcall/rollcall.yaml:1"
    contains "$output" "fanout: 3  # ROLLCALL_FANOUT"
    contains "$output" "grace: 4  # command line"
    contains "$output" "warn-after: 30  # default"
    run -0 "${launcher[@]}" sh -c 'echo $A $B'
    same "$output" $'site user\nsite user'
}

@test "a default gives way to another option on the command line that says the same" {
    mkdir rollcall
    export XDG_CONFIG_HOME=$WORK
    printf '%s\n' 'env: {A: file}' 'outfile-pattern: file.out' 'map-by: ppr:1:node' 'envlist: X' >rollcall/rollcall.yaml
    B=kept launch 0 --genv A=line --output-pattern line.%r -N 2 -genvall printenv A B
    same "$(cat line.0 line.1 | xargs)" "line kept line kept"
    echo 'typo: 1' >rollcall/rollcall.yaml
    launch 125 true
    launch 0 --help all
}

@test "what --show-config prints, and the examples in conf/, can be loaded" {
    mkdir rollcall
    export XDG_CONFIG_HOME=$WORK
    cp "$SOURCE/conf/rollcall.yaml" rollcall
    launch 0 printenv OMP_STACKSIZE
    same "$output" 64M
    launch 0 --show-config -H a:2 --env 'A=b: "c' -l
    contains "$output" 'agent-args: "-o '"'ConnectTimeout=20'"'"'
    settings=$(cut -d'#' -f1 <<<"$output")
    echo "$output" >rollcall/rollcall.yaml
    launch 0 --show-config
    same "$(cut -d'#' -f1 <<<"$output")" "$settings"
    rm rollcall/rollcall.yaml
    cp "$SOURCE/conf/job.yaml" .
    plan --job job.yaml --agent local --bind-to none
    same "$rows" "0 a ./manager --input 'case 1.dat' none|1-3 a ./worker --quiet none|4-7 b ./worker --quiet none"
}

@test "--job describes a whole launch, and the command line overrides it" {
    cat >job.yaml <<'END'
hosts: {n1: 1, n2: 2}
label: true
env: {A: all}
programs:
  - &first
    command: [sh, -c, 'echo $(hostname) $A "$B" $(nproc)']
    np: 1
    env: {B: 007}
    bind-to: hwthread
  - <<: *first
    np: 2
    env: {A: own, B: "$(x) y"}
    bind_to: none
END
    launch 0 --job job.yaml
    same "$(sorted)" "[0] n1 all 007 1"$'\n'"[1] n2 own \$(x) y $(nproc)"$'\n'"[2] n2 own \$(x) y $(nproc)"
    launch 0 --label=no -n 1 --job job.yaml --host n3:2 --env A=cli
    same "$(cut -d' ' -f1,2 <<<"$output")" $'n3 cli\nn3 cli'
}

@test "a mistake in YAML gives the file, the line and a suggestion" {
    while IFS='|' read -r text message; do
        printf '%b\n' "$text" >job.yaml
        launch 125 --job job.yaml </dev/null
        contains "$stderr" "mpiexec: job.yaml:$message"
    done <<'END'
np: 1\nhostfle: x|2: unknown key "hostfle"; did you mean "hostfile"?
program: []|1: unknown key "program"; did you mean "programs"?
\nnp: [1, 2]|2: np: takes one value, not a list; write `np: N`
label: maybe|1: label: "maybe" is neither yes nor no
np: 1\nnp: 2|2: "np" is given twice
programs:\n- command: x\n  fanout: 2|3: fanout: holds for the whole job
programs:\n- np: 2|2: this program has no `command:`
programs:\n- command: x\n  args: [y]|3: unknown key "args"; did you mean "command"?
env:\n\tA: 1|2: a tab; YAML is indented with spaces
np: 1\nlabel:\xc2\xa0yes\ngrace: 1|2: a no-break space
```yaml|1: a backquote
- np|1: expected lines of `key: value`, not a list
np: *none|1: *none names no anchor
np: 1\n---\nnp: 2|3: a second document
# nothing| the file names no program
END
}

@test "YAML's limits hold, also against aliases that multiply" {
    { echo 'a0: &a0 [x, x, x, x, x, x, x, x, x]' && for i in {1..14}; do
        echo "a$i: &a$i [$(printf "*a$((i - 1)), %.0s" {1..9})]"
    done; } >job.yaml
    launch 125 --job job.yaml
    contains "$stderr" "with its aliases written out, larger than the limit of 4 MiB"
    { echo 'a0: &a0 [x]' && for i in {1..20}; do echo "a$i: &a$i [*a$((i - 1))]"; done; } >job.yaml
    launch 125 --job job.yaml
    contains "$stderr" "limit of 16 levels"
    head -c 1000000 /dev/zero | tr '\0' '[' >job.yaml
    launch 125 --job job.yaml
    contains "$stderr" "limit of 16 levels"
    launch 125 --job /dev/zero
    contains "$stderr" "larger than the limit of 4 MiB"
}
