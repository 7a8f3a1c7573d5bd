package dev.slotrun.tenants;

import dev.slotrun.Json;
import java.math.BigDecimal;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** What is counted for each user and day. The names are stored. */
public enum Meter {
    RUNS,
    COMMANDS,
    CPU_MICROS,
    /** The files of new artifact versions, and what runs leave. */
    BYTES,
    INPUT_TOKENS,
    CACHED_INPUT_TOKENS,
    OUTPUT_TOKENS;

    /** Each of them, under the names that users see. */
    public static Map<String, Object> shown(Map<Meter, Long> amounts) {
        Map<String, Object> shown = new LinkedHashMap<>();
        for (Meter meter : values()) {
            long amount = amounts.getOrDefault(meter, 0L);
            if (meter == CPU_MICROS) {
                shown.put(
                        "cpu_seconds", Json.parse(BigDecimal.valueOf(amount, 6).toPlainString()));
            } else {
                shown.put(meter.label(), amount);
            }
        }
        return shown;
    }

    /** It stops at the largest number, since a provider may claim any count of tokens. */
    public static long sum(long one, long other) {
        return one > Long.MAX_VALUE - other ? Long.MAX_VALUE : one + other;
    }

    String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
