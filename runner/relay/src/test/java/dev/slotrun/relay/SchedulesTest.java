package dev.slotrun.relay;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.relay.spi.Cron;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SchedulesTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        30 2 * * *      | Europe/Zurich       | 2027-03-27T00:00:00Z | 03-27T01:30 03-28T01:00 03-29T00:30
        30 2 * * *      | Europe/Zurich       | 2027-10-30T00:00:00Z | 10-30T00:30 10-31T00:30 11-01T01:30
        30 2 * * *      | Europe/Zurich       | 2027-10-31T01:10:00Z | 11-01T01:30
        0,30 2,3 * * *  | Europe/Zurich       | 2027-03-28T00:00:00Z | 03-28T01:00 03-28T01:30 03-29T00:00
        30 * * * *      | Europe/Zurich       | 2027-10-31T00:00:00Z | 10-31T00:30 10-31T01:30 10-31T02:30
        30 * * * *      | Europe/Zurich       | 2027-03-28T00:00:00Z | 03-28T00:30 03-28T01:30 03-28T02:30
        0 0 * * *       | America/Santiago    | 2027-09-04T00:00:00Z | 09-04T04:00 09-05T04:00 09-06T03:00
        15 2 * * *      | Australia/Lord_Howe | 2027-10-02T00:00:00Z | 10-02T15:30 10-03T15:15
        @daily          | Asia/Kathmandu      | 2027-01-01T00:00:00Z | 01-01T18:15 01-02T18:15
        0 9 * jan MON-FRI | UTC               | 2027-01-01T09:00:00Z | 01-04T09:00 01-05T09:00
        0 9 * * sun-THU   | UTC               | 2026-12-31T09:00:00Z | 01-03T09:00 01-04T09:00
        0 9 ? * 7       | UTC                 | 2027-01-01T09:00:00Z | 01-03T09:00 01-10T09:00
        """)
    void ticksFollowTheZonesClock(String expression, String zone, Instant after, String expected) {
        List<Instant> ticks = Stream.of(expected.split(" "))
                .map(time -> Instant.parse("2027-" + time + ":00Z"))
                .toList();
        assertThat(new Cron(expression, ZoneId.of(zone)).ticksAfter(after).limit(ticks.size()))
                .isEqualTo(ticks);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "* * * *",
                "0 0 * * * *",
                "60 * * * *",
                "0 0 30 2 *",
                "*/0 * * * *",
                "@reboot",
                "daily",
                "0 24 * * *",
                "0 0 0 * *",
                "5-1 * * * *",
                "0 0 L * *"
            })
    void whatCouldNeverFireAsWrittenIsRefused(String expression) {
        assertThatThrownBy(() -> new Cron(expression, ZoneOffset.UTC)).isInstanceOf(IllegalArgumentException.class);
    }

    private record Field(String text, Set<Integer> values) {
        static Field of(Random chance, int least, int most) {
            int from = least + chance.nextInt(most - least);
            int to = from + 1 + chance.nextInt(most - from);
            int step = 2 + chance.nextInt(4);
            return switch (chance.nextInt(7)) {
                case 0 -> new Field("" + from, Set.of(from));
                case 1 -> new Field(from + "," + to, Set.of(from, to));
                case 2 -> new Field(from + "-" + to, every(1, from, to));
                case 3 -> new Field("*/" + step, every(step, least, most));
                case 4 -> new Field(from + "-" + to + "/" + step, every(step, from, to));
                default -> new Field("*", every(1, least, most));
            };
        }

        private static Set<Integer> every(int step, int from, int to) {
            return IntStream.iterate(from, value -> value <= to, value -> value + step)
                    .boxed()
                    .collect(Collectors.toSet());
        }
    }

    @Test
    void anyExpressionFiresJustWhenItsFieldsMatch() {
        var chance = new Random(1);
        for (int round = 0; round < 600; round++) {
            List<Field> fields = List.of(
                    Field.of(chance, 0, 59),
                    Field.of(chance, 0, 23),
                    Field.of(chance, 1, 31),
                    Field.of(chance, 1, 12),
                    Field.of(chance, 0, 6));
            String expression = fields.stream().map(Field::text).collect(Collectors.joining(" "));
            // With both kinds of day given, either will do.
            boolean either =
                    !fields.get(2).text().equals("*") && !fields.get(4).text().equals("*");
            LocalDateTime after = LocalDateTime.of(2027, 1, 1, 0, 0).plusMinutes(chance.nextInt(500_000));
            List<Instant> expected = Stream.iterate(after.toLocalDate(), day -> day.plusDays(1))
                    .filter(day -> fields.get(3).values().contains(day.getMonthValue()))
                    .filter(day -> Stream.of(
                                            fields.get(2).values().contains(day.getDayOfMonth()),
                                            fields.get(4)
                                                    .values()
                                                    .contains(day.getDayOfWeek().getValue() % 7))
                                    .filter(fits -> fits)
                                    .count()
                            >= (either ? 1 : 2))
                    .flatMap(day -> IntStream.range(0, 1440).mapToObj(minute -> day.atTime(minute / 60, minute % 60)))
                    .filter(time -> time.isAfter(after)
                            && fields.get(0).values().contains(time.getMinute())
                            && fields.get(1).values().contains(time.getHour()))
                    .limit(30)
                    .map(time -> time.toInstant(ZoneOffset.UTC))
                    .toList();
            assertThat(new Cron(expression, ZoneOffset.UTC)
                            .ticksAfter(after.toInstant(ZoneOffset.UTC))
                            .limit(30)
                            .toList())
                    .as("%s after %s", expression, after)
                    .isEqualTo(expected);
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        * * * * *   | 01T10:00:00 | 01T10:00:59 |
        * * * * *   | 01T10:00:00 | 01T10:03:00 | 01T10:01 01T10:02 01T10:03
        */5 * * * * | 01T10:00:00 | 03T12:01:00 | 03T11:55 03T12:00
        0 2 * * *   | 01T02:00:00 | 02T01:00:00 |
        0 2 * * *   | 01T02:00:00 | 05T09:00:00 | 05T02:00
        """)
    void recentTicksAllRunAndTheNewestStandsForOlderOnes(String expression, String after, String now, String expected) {
        assertThat(Scheduler.due(
                        new Cron(expression, ZoneOffset.UTC),
                        Instant.parse("2027-01-" + after + "Z"),
                        Instant.parse("2027-01-" + now + "Z")))
                .isEqualTo(Stream.ofNullable(expected)
                        .flatMap(all -> Stream.of(all.split(" ")))
                        .map(time -> Instant.parse("2027-01-" + time + ":00Z"))
                        .toList());
    }
}
