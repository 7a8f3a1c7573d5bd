package dev.slotrun.relay.internal.schema;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jcodings.IntHolder;
import org.jcodings.exception.JCodingsException;
import org.jcodings.specific.UTF8Encoding;

/** A set of characters, spelled out in ranges, since each engine has its own idea of a space or a letter. */
final class CodePoints {
    private final TreeMap<Integer, Integer> lastByFirst = new TreeMap<>();

    /** Each range's first and last character, in turn. */
    static CodePoints of(int... bounds) {
        CodePoints set = new CodePoints();
        for (int at = 0; at < bounds.length; at += 2) {
            set.add(bounds[at], bounds[at + 1]);
        }
        return set;
    }

    /** Takes a name such as {@code L}, {@code Letter} or {@code Script=Greek}. */
    static Optional<CodePoints> withProperty(String name) {
        byte[] value = name.replaceFirst("^(\\w+=|Is)", "").getBytes(UTF_8);
        try {
            int type = UTF8Encoding.INSTANCE.propertyNameToCType(value, 0, value.length);
            int[] countAndBounds = UTF8Encoding.INSTANCE.ctypeCodeRange(type, new IntHolder());
            return Optional.of(of(Arrays.copyOfRange(countAndBounds, 1, 1 + 2 * countAndBounds[0])));
        } catch (JCodingsException unknown) {
            return Optional.empty();
        }
    }

    void add(int first, int last) {
        Map.Entry<Integer, Integer> touching;
        while ((touching = lastByFirst.floorEntry(last + 1)) != null && touching.getValue() >= first - 1) {
            first = Math.min(first, touching.getKey());
            last = Math.max(last, touching.getValue());
            lastByFirst.remove(touching.getKey());
        }
        lastByFirst.put(first, last);
    }

    void add(CodePoints other) {
        other.lastByFirst.forEach(this::add);
    }

    CodePoints complement() {
        CodePoints others = new CodePoints();
        int next = 0;
        for (Map.Entry<Integer, Integer> range : lastByFirst.entrySet()) {
            if (range.getKey() > next) {
                others.add(next, range.getKey() - 1);
            }
            next = range.getValue() + 1;
        }
        if (next <= Character.MAX_CODE_POINT) {
            others.add(next, Character.MAX_CODE_POINT);
        }
        return others;
    }

    /** The one character in it, or -1. */
    int only() {
        return lastByFirst.size() == 1
                        && lastByFirst
                                .firstKey()
                                .equals(lastByFirst.firstEntry().getValue())
                ? lastByFirst.firstKey()
                : -1;
    }

    /** As a class that both engines read. */
    String asClass(boolean negated) {
        if (lastByFirst.isEmpty()) {
            return complement().asClass(!negated);
        }
        StringBuilder text = new StringBuilder(negated ? "[^" : "[");
        lastByFirst.forEach((first, last) -> text.append("\\x{")
                .append(Integer.toHexString(first))
                .append("}-\\x{")
                .append(Integer.toHexString(last))
                .append('}'));
        return text.append(']').toString();
    }
}
