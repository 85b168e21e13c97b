#compdef mpiexec.rollcall
# Zsh completion for rollcall's commands. It reads their options from --help.

local line name value help action
local -a specs topic match mbegin mend

if [[ $service != rollcall* ]]; then
    topic=(all)
    # Each program of a launch has its own options.
    local colon=${words[1,CURRENT-1][(Ie):]}
    if ((colon)); then
        words[2,colon]=()
        ((CURRENT -= colon - 1))
    fi
    specs=('(-):program:_command_names -e' '*::argument:_normal')
fi

# A help text that is on a line of its own joins its option's line.
for line in ${(f)"${$(_call_program options $words[1] --help $topic 2>/dev/null)//$'\n'   /  }"}; do
    [[ $line =~ '^  (-[^ ,]+(, -[^ ,]+)*)(( [^ ]+)*) *(.*)' ]] || continue
    value=${match[3]# } help=${match[5]//(#m)[\[\]]/\\$MATCH}
    case $value in
    FILE) action=_files ;;
    DIR*) action=_directories ;;
    PROGRAM) action='_command_names -e' ;;
    A:*) action='_sequence _hosts' ;;
    *OBJECT) action='(hwthread core l1cache l2cache l3cache numa socket)' ;;
    *'|'*) action="(${(@)${(@s:|:)value}:#[A-Z]*})" ;;
    *' '*) action=' :value: ' ;;
    *) action=' ' ;;
    esac
    action=${value:+:${value//:/\\:}:$action}
    for name in ${(s:, :)match[1]}; do
        # With the other number of dashes it is understood, but not offered.
        for name in $name ${(M)${words[1,CURRENT]%%=*}:#(-|--)${name##-(-|)}}; do
            specs+=("*$name${value:+=}${help:+[$help]}$action")
        done
    done
done

_arguments -S -M 'r:|=*' ${(u)specs}
