package dev.slotrun.app.tenants;

import dev.slotrun.tenants.Usage;
import java.time.LocalDate;
import java.time.format.DateTimeParseException;
import org.jspecify.annotations.Nullable;

/** Days in UTC, with both ends. */
record Days(LocalDate from, LocalDate to) {
    private static final int USUAL = 31;

    /** Throws {@link IllegalArgumentException} for what is no such span. */
    static Days between(@Nullable String from, @Nullable String to) {
        LocalDate last = to == null ? Usage.today() : day("to", to);
        LocalDate first = from == null ? last.minusDays(USUAL - 1) : day("from", from);
        if (first.isAfter(last)) {
            throw new IllegalArgumentException("from is after to, which is %s; swap them".formatted(last));
        }
        return new Days(first, last);
    }

    private static LocalDate day(String name, String typed) {
        try {
            return LocalDate.parse(typed.matches("[1-9].{9}") ? typed : "");
        } catch (DateTimeParseException malformed) {
            throw new IllegalArgumentException("%s is not a day; write it like 2027-01-31".formatted(name), malformed);
        }
    }
}
