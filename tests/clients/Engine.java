import ca.uhn.hl7v2.DefaultHapiContext;
import ca.uhn.hl7v2.HapiContext;
import ca.uhn.hl7v2.app.HL7Service;
import ca.uhn.hl7v2.app.Initiator;
import ca.uhn.hl7v2.model.Message;
import ca.uhn.hl7v2.protocol.ReceivingApplication;
import ca.uhn.hl7v2.util.StandardSocketFactory;
import ca.uhn.hl7v2.util.Terser;
import ca.uhn.hl7v2.util.idgenerator.InMemoryIDGenerator;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.SocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Sends the files' messages to one port with HAPI, and receives one message on another. */
public class Engine {
    public static void main(String[] arguments) throws Exception {
        HapiContext context = new DefaultHapiContext();
        context.getParserConfiguration().setIdGenerator(new InMemoryIDGenerator());
        context.setSocketFactory(new OnLoopback());
        CountDownLatch received = new CountDownLatch(1);
        HL7Service server = context.newServer(Integer.parseInt(arguments[1]), false);
        server.registerApplication(new ReceivingApplication<Message>() {
            public boolean canProcess(Message message) {
                return true;
            }

            public Message processMessage(Message message, Map<String, Object> about) throws ca.uhn.hl7v2.HL7Exception {
                System.out.println("received " + message.encode().replace('\r', ' '));
                received.countDown();
                try {
                    return message.generateACK();
                } catch (IOException error) {
                    throw new ca.uhn.hl7v2.HL7Exception(error);
                }
            }
        });
        server.startAndWait();
        Initiator sender = context.newClient("127.0.0.1", Integer.parseInt(arguments[0]), false).getInitiator();
        sender.setTimeout(60, TimeUnit.SECONDS);
        for (int at = 2; at < arguments.length; at++) {
            Message message = context.getPipeParser().parse(Files.readString(Path.of(arguments[at])));
            Terser reply = new Terser(sender.sendAndReceive(message));
            System.out.println("acknowledged " + reply.get("/MSA-1") + " " + reply.get("/MSA-2") + " " + reply.get("/ERR-3"));
        }
        received.await(120, TimeUnit.SECONDS);
        Thread.sleep(2000);
        System.exit(0);
    }

    /** HAPI's server would listen on every interface. */
    static class OnLoopback extends StandardSocketFactory {
        public ServerSocket createServerSocket() throws IOException {
            return new ServerSocket() {
                public void bind(SocketAddress address) throws IOException {
                    int port = ((InetSocketAddress) address).getPort();
                    super.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 50);
                }
            };
        }
    }
}
