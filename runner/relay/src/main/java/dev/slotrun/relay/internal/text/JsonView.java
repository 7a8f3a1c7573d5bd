package dev.slotrun.relay.internal.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.slotrun.Json;
import dev.slotrun.base.StrictJson;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Reads a value where it lies, since a tree of it can be thirty times as large. A part is named by its offset, and the
 * whole is at 0. This relies on {@link Json} being valid and having no whitespace between its tokens.
 */
public final class JsonView {
    /** What {@link #first} and {@link #next} answer at the end of an array or an object. */
    public static final int NONE = -1;

    private static final int PIECE_BYTES = 64 << 10;

    /** The ends of containers at every such level are noted, or each level would scan all that is below it again. */
    private static final int NOTED_LEVEL = 16;

    private static final int SHORTEST_NOTED = 128;

    private final ByteBuffer bytes;
    private int[] notedStarts = new int[0];
    private int[] notedEnds = new int[0];
    private int noted;
    private int widestObject;
    private int widestArray;
    private long longTextBytes;

    public JsonView(Json value) {
        bytes = value.asBuffer();
        survey();
    }

    /** The most members that any one object has. */
    public int widestObject() {
        return widestObject;
    }

    public int widestArray() {
        return widestArray;
    }

    /** The size of all strings together for which {@link #isLong} holds. */
    public long longTextBytes() {
        return longTextBytes;
    }

    public static boolean isLong(int stringBytes) {
        return stringBytes > 1024;
    }

    /** The part's first character, which tells its type. */
    public char kind(int at) {
        return (char) bytes.get(at);
    }

    /** The part's JSON type, with its article. */
    public String typeOf(int at) {
        return switch (kind(at)) {
            case '{' -> "an object";
            case '[' -> "an array";
            case '"' -> "a string";
            case 't', 'f' -> "a boolean";
            case 'n' -> "null";
            default -> "a number";
        };
    }

    /** The first item of an array, or the first key of an object. */
    public int first(int container) {
        return closes(bytes.get(container + 1)) ? NONE : container + 1;
    }

    /** The item or the key that follows a value. */
    public int next(int value) {
        int end = end(value);
        return bytes.get(end) == ',' ? end + 1 : NONE;
    }

    public int valueOf(int key) {
        return endOfString(key) + 1;
    }

    public IntStream items(int array) {
        return IntStream.iterate(first(array), item -> item != NONE, this::next);
    }

    /** In the order of their code points. Of two equal keys the last counts, as it does for the scripts. */
    public int[] sortedKeys(int object) {
        int[] keys = new int[8];
        int count = 0;
        for (int key = first(object); key != NONE; key = next(valueOf(key))) {
            keys = count == keys.length ? Arrays.copyOf(keys, count + count / 2) : keys;
            keys[count++] = key;
        }
        sort(keys, new int[count / 2 + 1], 0, count);
        int kept = 0;
        for (int i = 0; i < count; i++) {
            if (i + 1 == count || compareKeys(keys[i], keys[i + 1]) != 0) {
                keys[kept++] = keys[i];
            }
        }
        return Arrays.copyOf(keys, kept);
    }

    /** The offset after a part. */
    public int end(int at) {
        int depth = 0;
        do {
            byte next = bytes.get(at);
            if (next == '"') {
                at = endOfString(at);
            } else if (next == '[' || next == '{') {
                int known = Arrays.binarySearch(notedStarts, 0, noted, at);
                depth += known < 0 ? 1 : 0;
                at = known < 0 ? at + 1 : notedEnds[known];
            } else if (depth > 0) {
                depth -= closes(next) ? 1 : 0;
                at++;
            } else {
                while (at < bytes.limit() && bytes.get(at) != ',' && !closes(bytes.get(at))) {
                    at++;
                }
            }
        } while (depth > 0);
        return at;
    }

    /** A copy of a part. */
    public Json json(int at) {
        return Json.parse(copy(at, end(at)));
    }

    /** A number or a word, as it was written. */
    public String literal(int at) {
        return decode(at, end(at));
    }

    /** A string without its quotes and escapes. */
    public String text(int at) {
        int end = endOfString(at) - 1;
        return end - at <= PIECE_BYTES
                ? unescape(decode(at + 1, end))
                : String.join("", pieces(at).toList());
    }

    /** The text of a string, a bounded piece at a time. */
    public Stream<String> pieces(int at) {
        int end = endOfString(at) - 1;
        return IntStream.iterate(at + 1, from -> from < end, from -> endOfPiece(from, end))
                .mapToObj(from -> unescape(decode(from, endOfPiece(from, end))));
    }

    public static int compareByCodePoint(String left, String right) {
        int at = 0;
        while (at < left.length() && at < right.length()) {
            int point = left.codePointAt(at);
            if (point != right.codePointAt(at)) {
                return point - right.codePointAt(at);
            }
            at += Character.charCount(point);
        }
        return left.length() - right.length();
    }

    private void survey() {
        int[] commas = new int[StrictJson.MAX_DEPTH + 1];
        int[] notes = new int[StrictJson.MAX_DEPTH / NOTED_LEVEL + 1];
        for (int at = 0, depth = 0; at < bytes.limit(); at++) {
            byte next = bytes.get(at);
            if (next == '"') {
                int length = endOfString(at) - at;
                longTextBytes += isLong(length) ? length : 0;
                at += length - 1;
            } else if (next == ',') {
                commas[depth]++;
            } else if (next == '[' || next == '{') {
                commas[++depth] = 0;
                if (depth % NOTED_LEVEL == 0) {
                    notes[depth / NOTED_LEVEL] = note(at);
                }
            } else if (closes(next)) {
                widestArray = Math.max(widestArray, next == ']' ? commas[depth] + 1 : 0);
                widestObject = Math.max(widestObject, next == '}' ? commas[depth] + 1 : 0);
                if (depth % NOTED_LEVEL == 0) {
                    int note = notes[depth / NOTED_LEVEL];
                    notedEnds[note] = at + 1;
                    noted = at - notedStarts[note] < SHORTEST_NOTED ? note : noted;
                }
                depth--;
            }
        }
    }

    private int note(int start) {
        if (noted == notedStarts.length) {
            notedStarts = Arrays.copyOf(notedStarts, 2 * noted + 1);
            notedEnds = Arrays.copyOf(notedEnds, 2 * noted + 1);
        }
        notedStarts[noted] = start;
        return noted++;
    }

    /** A stable merge sort: the JDK sorts by a comparator only what is boxed. */
    private void sort(int[] keys, int[] spare, int from, int to) {
        if (to - from < 2) {
            return;
        }
        int middle = (from + to) >>> 1;
        sort(keys, spare, from, middle);
        sort(keys, spare, middle, to);
        System.arraycopy(keys, from, spare, 0, middle - from);
        for (int left = 0, right = middle, out = from; left < middle - from; out++) {
            keys[out] = right == to || compareKeys(spare[left], keys[right]) <= 0 ? spare[left++] : keys[right++];
        }
    }

    /** UTF-8 sorts as code points do, so only escapes need decoding. */
    private int compareKeys(int left, int right) {
        for (int offset = 1; ; offset++) {
            byte a = bytes.get(left + offset);
            byte b = bytes.get(right + offset);
            if (a == '\\' || b == '\\') {
                return compareByCodePoint(text(left), text(right));
            }
            if (a == '"' || b == '"') {
                return Boolean.compare(b == '"', a == '"');
            }
            if (a != b) {
                return Byte.compareUnsigned(a, b);
            }
        }
    }

    private int endOfString(int at) {
        for (at++; bytes.get(at) != '"'; at++) {
            at += bytes.get(at) == '\\' ? 1 : 0;
        }
        return at + 1;
    }

    /** Never inside an escape or a character. */
    private int endOfPiece(int from, int end) {
        if (end - from <= PIECE_BYTES) {
            return end;
        }
        int at = from;
        while (at < from + PIECE_BYTES || (bytes.get(at) & 0xC0) == 0x80) {
            at += bytes.get(at) != '\\' ? 1 : bytes.get(at + 1) == 'u' ? 6 : 2;
        }
        return at;
    }

    private String decode(int from, int to) {
        return new String(copy(from, to), UTF_8);
    }

    private byte[] copy(int from, int to) {
        byte[] part = new byte[to - from];
        bytes.get(from, part);
        return part;
    }

    private static String unescape(String written) {
        if (written.indexOf('\\') < 0) {
            return written;
        }
        StringBuilder text = new StringBuilder(written.length());
        for (int at = 0; at < written.length(); at++) {
            if (written.charAt(at) != '\\') {
                text.append(written.charAt(at));
            } else if (written.charAt(++at) == 'u') {
                text.append((char) HexFormat.fromHexDigits(written, at + 1, at + 5));
                at += 4;
            } else {
                text.append("\b\f\n\r\t\"\\/".charAt("bfnrt\"\\/".indexOf(written.charAt(at))));
            }
        }
        return text.toString();
    }

    private static boolean closes(byte next) {
        return next == ']' || next == '}';
    }
}
