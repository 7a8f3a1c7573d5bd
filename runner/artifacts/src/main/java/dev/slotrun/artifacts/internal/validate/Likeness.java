package dev.slotrun.artifacts.internal.validate;

import com.fasterxml.jackson.databind.JsonNode;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.BitSet;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Whether a later value keeps the meaning of an earlier one. */
final class Likeness {
    private static final int DECIMALS = 4;
    private static final double LAST_EXACT_DOUBLE = 0x1p53;
    private static final Pattern NUMBER =
            Pattern.compile("[+-]?(?:[0-9]{1,400}(?:\\.[0-9]{0,400})?|\\.[0-9]{1,400})(?:[eE][+-]?[0-9]{1,3})?");
    private static final Pattern MOMENT = Pattern.compile("(?<year>\\d{4})-?(?<month>\\d\\d)-?(?<day>\\d\\d)"
            + "(?:[Tt ](?<hour>\\d\\d)(?::?(?<minute>\\d\\d)(?::?(?<second>\\d\\d)(?:[.,](?<fraction>\\d+))?)?)?"
            + " ?(?<zone>Z|[+-]\\d\\d(?::?\\d\\d)?)?)?");

    private Likeness() {}

    static boolean isEmpty(JsonNode value) {
        return value.isNull() || (value.isContainerNode() ? value.isEmpty() : "".equals(value.textValue()));
    }

    static boolean keeps(JsonNode earlier, JsonNode later) {
        if (isEmpty(earlier)) {
            return true;
        } else if (earlier.isObject()) {
            return later.isObject() && !later.isEmpty() && keepsFields(earlier, later);
        } else if (earlier.isArray()) {
            return later.isArray()
                    && earlier.size() == later.size()
                    && (earlier.get(0).isObject() ? keepsInAnyOrder(earlier, later) : keepsInOrder(earlier, later));
        } else if (earlier.equals(later)) {
            return true;
        }
        Object was = meaning(earlier);
        Object is = meaning(later);
        return was.equals(is) || isOnDay(was, is) || isOnDay(is, was);
    }

    private static boolean keepsFields(JsonNode earlier, JsonNode later) {
        for (var field : earlier.properties()) {
            if (!keeps(field.getValue(), later.path(field.getKey()))) {
                return false;
            }
        }
        return true;
    }

    private static boolean keepsInOrder(JsonNode earlier, JsonNode later) {
        for (int at = 0; at < earlier.size(); at++) {
            if (!keeps(earlier.get(at), later.get(at))) {
                return false;
            }
        }
        return true;
    }

    /** Each takes the first that fits it. Trying the same order first would double the work at every depth. */
    private static boolean keepsInAnyOrder(JsonNode earlier, JsonNode later) {
        BitSet claimed = new BitSet();
        int firstFree = 0;
        for (JsonNode item : earlier) {
            int at = firstFree;
            while (at < later.size() && !keeps(item, later.get(at))) {
                at = claimed.nextClearBit(at + 1);
            }
            if (at == later.size()) {
                return false;
            }
            claimed.set(at);
            firstFree = claimed.nextClearBit(firstFree);
        }
        return true;
    }

    private static boolean isOnDay(Object time, Object day) {
        return time instanceof LocalDateTime moment && moment.toLocalDate().equals(day);
    }

    /** A rounded number, a date, a time in UTC or a trimmed text. Anything else means itself. */
    private static Object meaning(JsonNode value) {
        if (value.isBoolean()) {
            return rounded(value.booleanValue() ? BigDecimal.ONE : BigDecimal.ZERO);
        } else if (value.isNumber() && Double.isFinite(value.doubleValue())) {
            return rounded(value.decimalValue());
        } else if (!value.isTextual()) {
            return value;
        }
        String text = value.textValue().strip();
        if (NUMBER.matcher(text).matches()) {
            return rounded(new BigDecimal(text));
        }
        Matcher moment = MOMENT.matcher(text);
        try {
            return moment.matches() ? moment(moment) : text;
        } catch (DateTimeException _) {
            return text;
        }
    }

    /** Rounds as a double does, except where that would lose whole numbers, such as long ids. */
    private static BigDecimal rounded(BigDecimal number) {
        double near = number.doubleValue();
        return (Math.abs(near) < LAST_EXACT_DOUBLE ? new BigDecimal(near) : number)
                .setScale(DECIMALS, RoundingMode.HALF_EVEN);
    }

    private static Object moment(Matcher parts) {
        LocalDate day = LocalDate.of(number(parts, "year"), number(parts, "month"), number(parts, "day"));
        if (parts.group("hour") == null) {
            return day;
        }
        String micros = (Objects.toString(parts.group("fraction"), "") + "000000").substring(0, 6);
        return day.atTime(
                        number(parts, "hour"),
                        number(parts, "minute"),
                        number(parts, "second"),
                        1000 * Integer.parseInt(micros))
                .minusSeconds(ZoneOffset.of(Objects.toString(parts.group("zone"), "Z"))
                        .getTotalSeconds());
    }

    private static int number(Matcher parts, String name) {
        return Integer.parseInt(Objects.toString(parts.group(name), "0"));
    }
}
