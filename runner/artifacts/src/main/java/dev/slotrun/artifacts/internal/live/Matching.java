package dev.slotrun.artifacts.internal.live;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.LoadReport;
import dev.slotrun.artifacts.Loader;
import dev.slotrun.artifacts.Progress;
import dev.slotrun.artifacts.Servers;
import dev.slotrun.artifacts.internal.catalog.Resolved;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.base.Tab;
import dev.slotrun.staging.PlainPaths;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Reads every card and finds every environment its service. Changes nothing, and refuses with all that is amiss. */
public final class Matching {
    /** What a failure calls the request for a card. */
    public static final String CARD = "card";

    /** A file's URL, its part, and that as JSON. */
    private static final int HEAP_A_FILE = 2048;

    public final List<Target> targets = new ArrayList<>();

    /** The environments whose card could not be read. If there is any, none is to be loaded. */
    public final List<LoadReport.Failure> failed;

    private final List<String> problems = new ArrayList<>();
    private final Loader.@Nullable Legacy legacy;
    private final List<String> needed;

    private record Answer(Optional<Card> card, @Nullable CallFailed failure) {}

    public Matching(
            Resolved artifact, Servers servers, Loader.@Nullable Legacy legacy, boolean exports, Progress progress)
            throws IOException {
        this.legacy = legacy;
        this.needed = exports ? List.of(Service.RESET, Service.ADD, Service.GET) : List.of(Service.RESET, Service.ADD);
        checkNames(artifact, servers);
        refuseIfAmiss(artifact);
        // Room for the largest replies too, which is what bounds the loads that a service has under way.
        long replies = (long) Math.min(artifact.members.size(), Loading.AT_ONCE) * Card.LARGEST_BYTES;
        Tab.add(replies
                + artifact.files.keySet().stream()
                        .mapToLong(path -> HEAP_A_FILE + 8L * path.length())
                        .sum());

        progress.begin("Reading the cards", -1);
        List<Servers.Url> urls = artifact.members.stream()
                .map(member -> servers.of(member.name()).orElseThrow())
                .distinct()
                .toList();
        List<Answer> answers = Loading.severalAtOnce(urls, Matching::ask);
        List<LoadReport.Failure> unread = new ArrayList<>();
        for (Resolved.Member member : artifact.members) {
            Servers.Url url = servers.of(member.name()).orElseThrow();
            Answer answer = answers.get(urls.indexOf(url));
            if (answer.failure() != null) {
                unread.add(answer.failure().of(member.name(), url, LoadReport.Reset.NO));
            } else if (answer.card().isEmpty()) {
                matchLegacy(member, url);
            } else {
                match(member, url, answer.card().get(), !servers.names().isEmpty());
            }
        }
        failed = List.copyOf(unread);
        refuseIfAmiss(artifact);
    }

    private static Answer ask(Servers.Url url) throws InterruptedIOException {
        try {
            return new Answer(Card.read(url), null);
        } catch (CallFailed failure) {
            return new Answer(Optional.empty(), failure);
        }
    }

    private void checkNames(Resolved artifact, Servers servers) {
        if (artifact.members.isEmpty()) {
            problems.add(
                    "it has the type %s, which seeds no environment; load an environment or an environment_universe"
                            .formatted(artifact.document.type()));
            return;
        }
        Set<String> names = new HashSet<>();
        for (Resolved.Member member : artifact.members) {
            String name = PlainPaths.quote(member.name());
            PlainPaths.problem(member.name()).ifPresent(problem -> problems.add("the name " + name + " " + problem));
            if (!names.add(member.name())) {
                problems.add("two environments are named " + name + "; keep one");
            } else if (member.files().isEmpty()) {
                problems.add("the environment " + name + " has no files; put it again with some");
            } else if (servers.of(member.name()).isEmpty()) {
                problems.add("the environment " + name + " has no server; give a URL for that name");
            }
        }
        servers.names().stream()
                .filter(name -> !names.contains(name))
                .forEach(name ->
                        problems.add("it has no environment " + PlainPaths.quote(name) + "; leave that server out"));
    }

    private void match(Resolved.Member member, Servers.Url url, Card top, boolean named) {
        List<Card> offered = Objects.requireNonNullElse(top.children(), List.of(top));
        Optional<Card> found = named && (top.children() == null || offered.isEmpty())
                ? Optional.of(top)
                : offered.stream()
                        .filter(card -> card.name().equals(member.name()))
                        .findFirst();
        if (found.isEmpty()) {
            problems.add("the card of %s has no environment %s, only %s; give a URL for each name, as NAME=URL"
                    .formatted(
                            url,
                            PlainPaths.quote(member.name()),
                            offered.stream()
                                    .limit(20)
                                    .map(card -> PlainPaths.quote(card.name()))
                                    .toList()));
            return;
        }
        Card card = found.get();
        String whose = "the card of %s at %s".formatted(PlainPaths.quote(member.name()), url);
        List<String> missing =
                needed.stream().filter(operation -> !card.serves(operation)).toList();
        if (!missing.isEmpty()) {
            problems.add("%s does not offer %s; add that to the server".formatted(whose, String.join(" or ", missing)));
        } else if (!card.hasPlainPath()) {
            problems.add("%s has the url %s, which is no path; make it one, such as /agentenv"
                    .formatted(whose, PlainPaths.quote(card.path())));
        } else {
            add(member, new Service(url, card.path(), null));
        }
    }

    private void matchLegacy(Resolved.Member member, Servers.Url url) {
        if (!member.isOneFile()) {
            problems.add(
                    "%s has no card, and a legacy server cannot take the collection %s; check the URL, or load one file"
                            .formatted(url, member.ref()));
        } else if (legacy == null) {
            problems.add(
                    "%s has no card; check the URL or, for a legacy server, use the command line with --data-dir and --legacy"
                            .formatted(url));
        } else {
            add(member, new Service(url, "", legacy));
        }
    }

    private void add(Resolved.Member member, Service service) {
        targets.stream()
                .filter(other -> other.service().identity().equals(service.identity()))
                .findFirst()
                .ifPresent(other ->
                        problems.add("%s and %s would go to one service, %s, and reset each other; give each its own"
                                .formatted(
                                        PlainPaths.quote(other.seed().name()),
                                        PlainPaths.quote(member.name()),
                                        service.endpoint())));
        targets.add(new Target(Seed.of(member), service));
    }

    private void refuseIfAmiss(Resolved artifact) {
        if (!problems.isEmpty()) {
            throw Refusals.listing(ArtifactException.Reason.INVALID, artifact.ref() + " was not loaded", problems);
        }
    }
}
