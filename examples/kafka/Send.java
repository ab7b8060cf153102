import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends each line of standard input as one message. The script beside this file runs it. */
class Send {
  public static void main(String[] args) throws Exception {
    Map<String, Object> settings = Map.of("bootstrap.servers", args[0]);
    String topic = args[1];
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
      producer.partitionsFor(topic); // makes the topic, even if there is nothing to send
      int sent = 0;
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        producer.send(new ProducerRecord<>(topic, line)).get();
        sent++;
      }
      System.out.println("sent " + sent + " to " + topic);
    }
  }
}
