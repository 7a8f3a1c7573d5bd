package dev.slotrun.relay.spi;

import com.cronutils.model.CronType;
import com.cronutils.model.definition.CronDefinitionBuilder;
import com.cronutils.model.time.ExecutionTime;
import com.cronutils.parser.CronParser;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.zone.ZoneOffsetTransition;
import java.time.zone.ZoneRules;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Five fields of cron, in a time zone. The library only matches times on a clock that never changes; what daylight saving
 * does is decided here. An entry for every hour follows real time. Any other fires once for a time that
 * comes twice, and at the end of the gap for one that is skipped.
 */
public record Cron(String expression, ZoneId zone) {
    private static final CronParser PARSER = new CronParser(CronDefinitionBuilder.instanceDefinitionFor(CronType.UNIX));
    private static final Map<String, String> NICKNAMES = Map.of(
            "@hourly",
            "0 * * * *",
            "@daily",
            "0 0 * * *",
            "@midnight",
            "0 0 * * *",
            "@weekly",
            "0 0 * * 0",
            "@monthly",
            "0 0 1 * *",
            "@yearly",
            "0 0 1 1 *",
            "@annually",
            "0 0 1 1 *");

    /** Throws {@link IllegalArgumentException} for an expression that is malformed, or that no date matches. */
    public Cron {
        expression = NICKNAMES.getOrDefault(
                expression.strip(), expression.strip().replaceAll("\\s+", " ").replace('?', '*'));
        var _ = after(LocalDateTime.of(2000, 1, 1, 0, 0), matcherOf(expression));
    }

    /** Its ticks after a time, without end. */
    public Stream<Instant> ticksAfter(Instant time) {
        ExecutionTime matcher = matcherOf(expression);
        UnaryOperator<Instant> next =
                List.of("*", "*/1", "0-23").contains(expression.split(" ", -1)[1])
                        ? last -> nextInRealTime(last, matcher)
                        : last -> nextOnTheClock(last, matcher);
        return Stream.iterate(next.apply(time), next);
    }

    private Instant nextInRealTime(Instant time, ExecutionTime matcher) {
        ZoneRules rules = zone.getRules();
        ZoneOffset offset = rules.getOffset(time);
        Instant tick = after(LocalDateTime.ofInstant(time, offset), matcher).toInstant(offset);
        for (ZoneOffsetTransition change = rules.nextTransition(time);
                change != null && !tick.isBefore(change.getInstant());
                change = rules.nextTransition(change.getInstant())) {
            tick = after(change.getDateTimeAfter().minusSeconds(1), matcher).toInstant(change.getOffsetAfter());
        }
        return tick;
    }

    private Instant nextOnTheClock(Instant time, ExecutionTime matcher) {
        for (LocalDateTime local = after(LocalDateTime.ofInstant(time, zone), matcher);
                ;
                local = after(local, matcher)) {
            ZoneOffsetTransition change = zone.getRules().getTransition(local);
            Instant tick = change != null && change.isGap()
                    ? change.getInstant()
                    : local.atZone(zone).toInstant();
            if (tick.isAfter(time)) {
                return tick;
            }
        }
    }

    private static LocalDateTime after(LocalDateTime local, ExecutionTime matcher) {
        return matcher.nextExecution(local.withSecond(0).withNano(0).atZone(ZoneOffset.UTC))
                .orElseThrow(() -> new IllegalArgumentException("no date matches it"))
                .toLocalDateTime();
    }

    private static ExecutionTime matcherOf(String expression) {
        // The library takes SUN for 7, with which no range can begin.
        return ExecutionTime.forCron(PARSER.parse(expression.replaceAll("(?i)sun-", "0-")));
    }
}
