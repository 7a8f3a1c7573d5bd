package dev.slotrun.spi;

import java.util.List;

/**
 * A Python command line, as far as an embedded interpreter takes one.
 *
 * @param target the script's path, the module's name or the code
 */
public record PythonCall(Kind kind, String target, List<String> arguments) {

    /** What is run. */
    public enum Kind {
        SCRIPT,
        MODULE,
        CODE
    }

    /** Takes the words from the program's name onwards. Throws {@link IllegalArgumentException} with the reason. */
    public static PythonCall parse(List<String> words) {
        int at = 1;
        // Steps are unbuffered and write no bytecode anyway.
        while (at < words.size() && words.get(at).matches("-[uB]+")) {
            at++;
        }
        Kind kind = switch (at < words.size() ? words.get(at) : "") {
            case "-m" -> Kind.MODULE;
            case "-c" -> Kind.CODE;
            default -> Kind.SCRIPT;
        };
        at += kind == Kind.SCRIPT ? 0 : 1;
        if (at >= words.size()) {
            throw new IllegalArgumentException("this one names nothing to run");
        }
        if (kind == Kind.SCRIPT && words.get(at).startsWith("-")) {
            throw new IllegalArgumentException("it has no option %.80s".formatted(words.get(at)));
        }
        return new PythonCall(kind, words.get(at), List.copyOf(words.subList(at + 1, words.size())));
    }
}
