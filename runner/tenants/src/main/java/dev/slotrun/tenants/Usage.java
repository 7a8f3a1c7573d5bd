package dev.slotrun.tenants;

import dev.slotrun.tenants.internal.Cabinet;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * What each user has used, by day in UTC. A process counts in memory and writes its own totals to records that no other
 * writes, so there is no lock, and a write that is repeated counts nothing twice. Thread-safe.
 */
public final class Usage {
    private final Cabinet cabinet;
    private final String writer = UUID.randomUUID().toString();
    private final Map<Account, Tally> tallies = new ConcurrentHashMap<>();

    private record Account(String user, LocalDate day) {}

    /** {@code amounts} is never changed. */
    private record Tally(Map<Meter, Long> amounts, boolean isWritten) {}

    Usage(Cabinet cabinet) {
        this.cabinet = cabinet;
    }

    /** Does not block. */
    public void add(String user, Meter meter, long amount) {
        if (amount > 0 && !user.startsWith("(")) {
            tallies.compute(new Account(user, today()), (_, before) -> {
                Map<Meter, Long> amounts =
                        before == null ? new EnumMap<>(Meter.class) : new EnumMap<>(before.amounts());
                amounts.merge(meter, amount, Meter::sum);
                return new Tally(amounts, false);
            });
        }
    }

    /** Of every process, for the days on which the user used anything. Both ends count. */
    public SortedMap<LocalDate, Map<Meter, Long>> of(String user, LocalDate from, LocalDate to) {
        String folder = folderOf(user);
        List<String> names = cabinet.listAfter(folder, from.toString()).stream()
                .filter(name -> !dayOf(name).isAfter(to))
                .toList();
        Map<String, Map<Meter, Long>> records = new HashMap<>();
        cabinet.readAll(folder, names).forEach((name, entry) -> {
            Map<Meter, Long> amounts = new EnumMap<>(Meter.class);
            for (Meter meter : Meter.values()) {
                entry.number(meter.label()).ifPresent(amount -> amounts.put(meter, amount));
            }
            records.put(name, amounts);
        });
        for (LocalDate day : List.of(today().minusDays(1), today())) {
            Tally own = tallies.get(new Account(user, day));
            if (own != null && !day.isBefore(from) && !day.isAfter(to)) {
                records.put(nameOf(day), own.amounts());
            }
        }
        SortedMap<LocalDate, Map<Meter, Long>> days = new TreeMap<>();
        records.forEach((name, amounts) ->
                amounts.forEach((meter, amount) -> days.computeIfAbsent(dayOf(name), _ -> new EnumMap<>(Meter.class))
                        .merge(meter, amount, Meter::sum)));
        return days;
    }

    public static LocalDate today() {
        return LocalDate.now(ZoneOffset.UTC);
    }

    Stream<String> usersInMemory() {
        return tallies.keySet().stream().map(Account::user);
    }

    synchronized void write() {
        for (var entry : Map.copyOf(tallies).entrySet()) {
            Account account = entry.getKey();
            Tally tally = entry.getValue();
            if (!tally.isWritten()) {
                Map<String, Object> fields = new LinkedHashMap<>();
                tally.amounts().forEach((meter, amount) -> fields.put(meter.label(), amount));
                cabinet.write(folderOf(account.user()) + "/" + nameOf(account.day()), fields);
                tallies.replace(account, tally, new Tally(tally.amounts(), true));
            } else if (account.day().isBefore(today().minusDays(1))) {
                tallies.remove(account, tally);
            }
        }
    }

    void forget(Set<String> users) {
        tallies.keySet().removeIf(account -> users.contains(account.user()));
    }

    private String nameOf(LocalDate day) {
        return day + "." + writer;
    }

    private static LocalDate dayOf(String name) {
        return LocalDate.parse(name.substring(0, name.indexOf('.')));
    }

    private static String folderOf(String user) {
        return Cabinet.folderOf(user) + "/usage";
    }
}
