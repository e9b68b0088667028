import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.UUID;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The fulfilment job on Kafka Streams' Processor API, exactly-once. Timeouts fire, by the wall clock.
 *
 * <p>Like the Python peer, it drops a late payment or a second start, stops at a negative amount, and relies on the
 * producers to partition both inputs by tenant.
 */
public class Worker implements Processor<byte[], byte[], byte[], byte[]> {
    static final String SAGA = "shipping.fulfilment", PLACED = "orders.order-placed.v1";
    static final Set<String> TYPES = Set.of(PLACED, "payments.payment-received.v1", "payments.payment-received.v2");
    static final Ending FULFILLED = Ending.register("shipping.order-fulfilled.v1", "peers.OrderFulfilledV1");
    static final Ending CANCELLED = Ending.register("shipping.order-cancelled.v1", "peers.OrderCancelledV1");

    final Map<Integer, GenericDatumReader<GenericRecord>> readers = new HashMap<>();
    final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    BinaryDecoder decoder;
    BinaryEncoder encoder;
    ProcessorContext<byte[], byte[]> context;
    KeyValueStore<byte[], byte[]> orders; // By (tenant, order id).
    KeyValueStore<byte[], byte[]> deadlines; // By (due time, tenant, order id).
    long earliest = 0; // Nothing is due before this, so most punctuations need not open the store.

    public static void main(String[] arguments) {
        var settings = new Properties();
        settings.put("application.id", "shipping");
        settings.put("bootstrap.servers", System.getenv("SAGA_KAFKA_BOOTSTRAP"));
        settings.put("state.dir", System.getenv("SAGA_STATE_DIR"));
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.ByteArraySerde.class);
        settings.put("default.value.serde", Serdes.ByteArraySerde.class);
        settings.put("num.stream.threads", 1); // One thread runs the steps, as in a Python worker.
        settings.put("commit.interval.ms", Long.parseLong(System.getenv("COMMIT_MS")));
        settings.put("poll.ms", 10);
        settings.put("statestore.cache.max.bytes", 32 << 20); // A larger one costs more in GC than it saves.
        settings.put("buffered.records.per.partition", 20_000);
        settings.put("max.poll.records", 5000);
        settings.put("producer.batch.size", 256 << 10);
        settings.put("enable.metrics.push", false);

        var topology = new Topology()
                .addSource("inputs", "orders", "payments")
                .addProcessor("fulfilment", Worker::new, "inputs")
                .addSink("endings", "shipping", "fulfilment");
        // Only open orders have a deadline, so those fit in memory. Both stores have a changelog.
        for (var kind : List.of(Stores.persistentKeyValueStore("orders"), Stores.inMemoryKeyValueStore("deadlines"))) {
            var store = Stores.keyValueStoreBuilder(kind, Serdes.ByteArray(), Serdes.ByteArray());
            topology.addStateStore(store.withCachingEnabled(), "fulfilment");
        }
        var streams = new KafkaStreams(topology, settings);
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        this.context = context;
        orders = context.getStateStore("orders");
        deadlines = context.getStateStore("deadlines");
        context.schedule(Duration.ofSeconds(1), PunctuationType.WALL_CLOCK_TIME, this::cancelOverdue);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        var headers = record.headers();
        String type = header(headers, "ce_type"), id = header(headers, "ce_id");
        if (!TYPES.contains(type)) return;
        var payload = decode(record.value());
        String tenant = header(headers, "ce_tenantid"), orderId = payload.get("order_id").toString();
        var key = (tenant.length() + ":" + tenant + ":" + orderId).getBytes(UTF_8);
        var order = Order.read(orders.get(key));
        var claim = type + " " + id;
        if (order.claims.contains(claim)) return;
        order.claims.add(claim);

        if (!type.equals(PLACED)) {
            if (order.status != Order.COMPLETED) order.held.add((Long) payload.get("amount_cents"));
        } else if (order.status == Order.WAITING) {
            var correlation = header(headers, "ce_correlationid");
            order.status = Order.RUNNING;
            order.correlation = correlation == null ? id : correlation;
            order.installments = (Integer) payload.get("installments");
            order.due = record.timestamp() + 1000L * (Integer) payload.get("pay_within_seconds");
            deadlines.put(deadline(order.due, key), new byte[0]);
            earliest = Math.min(earliest, order.due);
        }
        while (order.status == Order.RUNNING && !order.held.isEmpty()) {
            long cents = order.held.remove(0);
            if (cents < 0) throw new IllegalArgumentException("a payment of " + cents + " cents");
            order.cents += cents;
            if (++order.payments == order.installments) {
                end(FULFILLED, key, order, new Cause(tenant, orderId, type, id, record.timestamp(), headers));
            }
        }
        orders.put(key, order.write());
    }

    void cancelOverdue(long now) {
        if (now < earliest) return;
        earliest = Long.MAX_VALUE;
        try (var all = deadlines.all()) {
            while (all.hasNext()) {
                var entry = ByteBuffer.wrap(all.next().key);
                long due = entry.getLong();
                if (due > now) {
                    earliest = due;
                    return;
                }
                var key = new byte[entry.remaining()];
                entry.get(key);
                var parts = new String(key, UTF_8).split(":", 2);
                int length = Integer.parseInt(parts[0]);
                String tenant = parts[1].substring(0, length), orderId = parts[1].substring(length + 1);
                var id = derivedId(tenant, orderId, Long.toString(due));
                var order = Order.read(orders.get(key));
                end(CANCELLED, key, order, new Cause(tenant, orderId, "timeout", id, due, new RecordHeaders()));
                orders.put(key, order.write());
            }
        }
    }

    void end(Ending ending, byte[] key, Order order, Cause cause) {
        order.status = Order.COMPLETED;
        deadlines.put(deadline(order.due, key), null); // Unlike delete, this does not read the old value.
        String[] pairs = {
            "ce_specversion", "1.0",
            "ce_id", derivedId(cause.tenant, cause.orderId, cause.type, cause.id),
            "ce_type", ending.type,
            "ce_source", SAGA,
            "ce_time", Instant.ofEpochMilli(cause.time).toString(),
            "content-type", "application/avro",
            "ce_tenantid", cause.tenant,
            "ce_subject", cause.orderId,
            "ce_correlationid", order.correlation,
            "ce_causationid", cause.id,
            "ce_authtype", "system",
            "ce_authid", SAGA,
            "traceparent", header(cause.headers, "traceparent"),
            "tracestate", header(cause.headers, "tracestate"),
        };
        var headers = new RecordHeaders();
        for (int i = 0; i < pairs.length; i += 2) {
            if (pairs[i + 1] != null) headers.add(pairs[i], pairs[i + 1].getBytes(UTF_8));
        }
        var value = encode(ending, cause.orderId, order);
        context.forward(new Record<>(cause.tenant.getBytes(UTF_8), value, cause.time, headers));
    }

    GenericRecord decode(byte[] value) {
        var reader = readers.computeIfAbsent(ByteBuffer.wrap(value).getInt(1), number -> {
            var schema = new Schema.Parser().parse(registry("/schemas/ids/" + number, null).get("schema").asText());
            return new GenericDatumReader<>(schema, schema, new GenericData().setFastReaderEnabled(true));
        });
        try {
            return reader.read(null, decoder = DecoderFactory.get().binaryDecoder(value, 5, value.length - 5, decoder));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    byte[] encode(Ending ending, String orderId, Order order) {
        var totals = new GenericData.Record(ending.schema);
        totals.put("order_id", orderId);
        totals.put("payments", order.payments);
        totals.put("amount_cents", order.cents);
        buffer.reset();
        buffer.writeBytes(ending.prefix);
        try {
            ending.writer.write(totals, encoder = EncoderFactory.get().directBinaryEncoder(buffer, encoder));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return buffer.toByteArray();
    }

    static JsonNode registry(String path, Map<String, String> body) {
        try {
            var json = new ObjectMapper();
            var connection = URI.create(System.getenv("SAGA_REGISTRY_URL") + path).toURL().openConnection();
            if (body != null) {
                connection.setDoOutput(true);
                connection.setRequestProperty("Content-Type", "application/vnd.schemaregistry.v1+json");
                json.writeValue(connection.getOutputStream(), body);
            }
            return json.readTree(connection.getInputStream());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static String header(Headers headers, String name) {
        var header = headers.lastHeader(name);
        return header == null ? null : new String(header.value(), UTF_8);
    }

    static String derivedId(String... parts) {
        return UUID.nameUUIDFromBytes(String.join("\0", parts).getBytes(UTF_8)).toString();
    }

    static byte[] deadline(long due, byte[] key) {
        return ByteBuffer.allocate(8 + key.length).putLong(due).put(key).array();
    }

    record Cause(String tenant, String orderId, String type, String id, long time, Headers headers) {}

    record Ending(String type, Schema schema, byte[] prefix, GenericDatumWriter<GenericRecord> writer) {
        static Ending register(String type, String name) {
            var schema = SchemaBuilder.record(name).fields()
                    .requiredString("order_id").requiredInt("payments").requiredLong("amount_cents").endRecord();
            var answer = registry("/subjects/shipping-" + name + "/versions", Map.of("schema", schema.toString()));
            var prefix = ByteBuffer.allocate(5).put((byte) 0).putInt(answer.get("id").asInt()).array();
            return new Ending(type, schema, prefix, new GenericDatumWriter<>(schema));
        }
    }

    /** One order's state, claims and early payments, so that a step is one read and one write. */
    static class Order {
        static final byte WAITING = 0, RUNNING = 1, COMPLETED = 2;
        byte status = WAITING;
        int installments, payments;
        long cents, due;
        String correlation = "";
        final List<String> claims = new ArrayList<>();
        final List<Long> held = new ArrayList<>();

        static Order read(byte[] stored) {
            var order = new Order();
            if (stored == null) return order;
            var in = ByteBuffer.wrap(stored);
            order.status = in.get();
            order.installments = in.getInt();
            order.payments = in.getInt();
            order.cents = in.getLong();
            order.due = in.getLong();
            for (int left = in.getInt(); left > 0; left--) order.held.add(in.getLong());
            var texts = new String(stored, in.position(), in.remaining(), UTF_8).split("\n");
            order.correlation = texts[0];
            order.claims.addAll(List.of(texts).subList(1, texts.length));
            return order;
        }

        byte[] write() {
            var texts = (correlation + "\n" + String.join("\n", claims)).getBytes(UTF_8); // CloudEvents bans newlines.
            var out = ByteBuffer.allocate(29 + 8 * held.size() + texts.length);
            out.put(status).putInt(installments).putInt(payments).putLong(cents).putLong(due).putInt(held.size());
            held.forEach(out::putLong);
            return out.put(texts).array();
        }
    }
}
