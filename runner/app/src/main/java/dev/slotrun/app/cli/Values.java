package dev.slotrun.app.cli;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.Engine;
import dev.slotrun.Json;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.Text;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.egress.Network;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads what people type after a flag. Each fault is an {@link IllegalArgumentException} that names the flag. */
public final class Values {
    private static final int MAX_INPUT_FILE_BYTES = 256 << 20;

    private Values() {}

    /** JSON text, {@code @FILE}, or {@code @-} for stdin. */
    public static Json input(String typed) {
        return json("--input", typed);
    }

    public static Json json(String flag, String typed) {
        return parse(flag + " ", typed);
    }

    /** Each is {@code NODE=} and then as for {@link #input}. */
    public static Map<String, Json> mocks(List<String> typed) {
        Map<String, Json> mocks = new LinkedHashMap<>();
        for (String mock : typed) {
            int value = mock.indexOf('=') + 1;
            if (value < 2) {
                throw new IllegalArgumentException("--mock %.200s is not like NODE=JSON or NODE=@FILE".formatted(mock));
            }
            String node = mock.substring(0, value - 1);
            if (mocks.put(node, parse("--mock " + node + "=", mock.substring(value))) != null) {
                throw new IllegalArgumentException("--mock names %s twice; keep one".formatted(node));
            }
        }
        return mocks;
    }

    /** {@code lead} is what was typed before the value. */
    private static Json parse(String lead, String typed) {
        boolean file = typed.startsWith("@");
        try {
            return file ? Json.parse(read(typed.substring(1))) : Json.parse(typed);
        } catch (IOException error) {
            throw new IllegalArgumentException(
                    "cannot read %s%s (%s); check the path".formatted(lead, typed, IoErrors.describe(error)), error);
        } catch (IllegalArgumentException error) {
            String remedy = file ? "Mend the file" : "Write it like " + lead + "'{\"name\":\"world\"}', or pass @FILE";
            throw new IllegalArgumentException(
                    "%s is not valid JSON: %s\n%s."
                            .formatted(
                                    file ? lead + typed : lead.substring(0, lead.length() - 1),
                                    error.getMessage(),
                                    remedy),
                    error);
        }
    }

    static String scriptOnStdin() {
        try {
            return Text.decodeExactly(read("-"))
                    .orElseThrow(() -> new IllegalArgumentException(
                            "the script on stdin is not UTF-8; save it so, or name its file"));
        } catch (IOException error) {
            throw new IllegalArgumentException("cannot read the script from stdin: " + IoErrors.describe(error), error);
        }
    }

    /** Such as {@code 512M} or {@code 1.5GiB}. The units are powers of 1024, and a bare number is bytes. */
    public static long bytes(String flag, String typed) {
        Matcher size = Pattern.compile("([0-9]{1,15}(?:\\.[0-9]{1,6})?) ?(?:([KMGT])I?)?B?")
                .matcher(typed.toUpperCase(Locale.ROOT));
        if (!size.matches()) {
            throw new IllegalArgumentException("%s %s is not a size; write it like 512M or 2G".formatted(flag, typed));
        }
        int shift = size.group(2) == null ? 0 : 10 * (1 + "KMGT".indexOf(size.group(2)));
        return (long) (Double.parseDouble(size.group(1)) * (1L << shift));
    }

    /** As {@link #bytes}, in whole MiB. */
    public static int mebibytes(String flag, String typed) {
        long mebibytes = bytes(flag, typed) >> 20;
        if (mebibytes == 0) {
            throw new IllegalArgumentException("%s %s is under 1 MiB; add a unit, as in 512M".formatted(flag, typed));
        }
        return Math.clamp(mebibytes, 1, Integer.MAX_VALUE);
    }

    public static Duration seconds(String flag, String typed) {
        if (!typed.matches("[0-9]{1,9}(\\.[0-9]{1,9})?") || new BigDecimal(typed).signum() == 0) {
            throw new IllegalArgumentException("%s %s is not a number of seconds above 0".formatted(flag, typed));
        }
        return Duration.ofNanos(new BigDecimal(typed).movePointRight(9).longValue());
    }

    /** Such as {@code 30d}. A bare number is refused: taken in the wrong unit, it could remove every run. */
    public static Duration age(String flag, String typed) {
        Matcher age = Pattern.compile("([1-9][0-9]{0,5})([smhd])").matcher(typed);
        if (!age.matches()) {
            throw new IllegalArgumentException(
                    "%s %s is not an age; write it like 90m, 12h or 30d".formatted(flag, typed));
        }
        return Duration.parse((age.group(2).equals("d") ? "P" : "PT") + typed);
    }

    /** The interpreter that {@code --python} names, or else the usual one. */
    public static Path python(@Nullable Path typed, Engine engine) {
        if (typed != null && engine == Engine.GRAALPY) {
            throw new IllegalArgumentException("--engine graalpy is its own Python; leave out --python, or use auto");
        }
        return typed == null ? Path.of("python3") : typed;
    }

    @TrustedPaths(CALLERS)
    private static byte[] read(String name) throws IOException {
        try (InputStream in = name.equals("-") ? System.in : Files.newInputStream(Path.of(name))) {
            byte[] content = in.readNBytes(MAX_INPUT_FILE_BYTES + 1);
            if (content.length > MAX_INPUT_FILE_BYTES) {
                throw new IOException("it is over " + MAX_INPUT_FILE_BYTES + " bytes");
            }
            return content;
        }
    }

    static Network hosts(List<String> entries) {
        try {
            return Network.only(entries);
        } catch (IllegalArgumentException malformed) {
            throw new IllegalArgumentException("--allow-host: " + malformed.getMessage(), malformed);
        }
    }
}
