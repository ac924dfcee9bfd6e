"""Lists of common given names, surnames and ordinary words, in lower case and without accents."""

_GIVEN = """
aarav aaron abdul abigail adam aditya adrian ahmad ahmed aisha akira alan albert alejandro alex
alexander alexandra alexis ali alice alicia alyssa amanda amelia amir amit amy ana ananya anders
andre andrea andreas andrew angela anil anita ann anna anne anthony antonio arjun arthur ashley
ava barbara ben benjamin beth betty beverly billy bob bobby bradley brandon brenda brian brittany
bruce bryan camila camille carl carlos carmen carol caroline carolyn catherine charles charlie
cheryl chiara chinedu chloe chris christian christina christine christopher claire claudia craig
cynthia daniel daniela danielle dave david deborah debra deepak denise dennis derek diana diane
diego dmitri donald donna doris dorothy douglas dylan edward elena eli elijah elizabeth ella ellen
emeka emily emma eric erica erik erin ethan eugene eva eve evelyn fatima felix fernando frances
francesco francisco frank fred gabriel gary george gerald giovanni giulia giuseppe gloria gregory
hannah hans harold harry haruto hassan heather helen henry hiroshi hugo hussein ian ibrahim ingrid
irina isabel isabella ivan jack jacob jacqueline james jamie jan jane janet janice jason javier
jean jeffrey jennifer jeremy jerry jesse jessica jim jing joan joao joe johan john jonas jonathan
jorge jose joseph joshua joyce juan judith judy julia julie justin karen karl kate katherine
kathleen kathryn katie kayla keith kelly kenji kenneth kevin kimberly kofi kwame kyle larry lars
laura lauren lawrence lea leo li liam linda lisa logan lori louis luca lucas lucia lucy luis lukas
luke manuel marco margaret maria mariam marie marilyn mario mark marta martha martin mary mateo
matteo matthew megan mehmet mei melissa mia michael michelle miguel mike ming mohamed mohammad
mohammed monica muhammad mustafa nancy natalia natalie natasha nathan neha ngozi nicholas nicolas
nicole nina noah olga oliver olivia omar oscar pablo pamela patricia patrick paul paula pedro peter
philip pierre piotr pooja priya rachel rahul raj rajesh ralph randy ravi raymond rebecca ricardo
richard robert roberto roger rohan ronald roy russell ruth ryan sakura sam samantha samuel sandra
sanjay sara sarah scott sean sergei shannon sharon shawn shirley simon sofia sophia sophie stefan
stephanie stephen steve steven susan sven takashi tammy tatiana teresa terry theresa thomas tiffany
timothy tina todd tom tracy travis tyler valentina victor vikram vincent walter wayne wei wendy
william yan yuki yusuf zachary zainab zoe
"""
_FAMILY = """
adams allen alvarez anderson bailey bennett campbell carter castillo chavez chen choi clark collins
cooper cox cruz davies davis diaz doe dubois edwards evans fernandez ferrari fischer flores garcia
gomez gonzalez gupta gutierrez harris hernandez howard huang hughes ivanov jackson jimenez johnson
jones khan kim kowalski kumar lee lewis liu lopez martinez mendoza meyer miller mitchell moore
morales morgan morris muller murphy myers nelson nguyen nowak okafor ortiz parker patel perez
peterson phillips ramirez ramos reyes richardson rivera roberts robinson rodriguez rogers ross rossi
ruiz sanchez sanders santos sato schmidt schneider sharma silva singh smith stewart suzuki tanaka
taylor thompson torres tran turner walker wang watson weber williams wilson wright wu yang yilmaz
zhang zhao
"""

_TITLES = "mr mrs miss mme"

COMMON_NAMES = frozenset((_GIVEN + _FAMILY + _TITLES).split())
_PLACES = """
africa airport america american arab atlantic avenue bay beach border bridge british canal canyon
cape capital center central centre city coast county creek district downtown east eastern europe
falls fort garden gardens grand great greater guinea harbor harbour heights highway hills island
islands isle junction kingdom lake lakes las los lower metro middle midtown mount mountain national
new north northern ocean pacific park plaza point port province puerto rapids region republic rio
river road saint san santa sao sea south southern springs square st state states station street
terminal town union united upper valley village west western
"""
_PRODUCTS = """
adapter air bag ball bar basic basket battery bean beans bed beef beer belt bike blanket blend
blender blue board book boots bottle bowl box bread brush bundle burger butter cable cake camera
candle cap car card care case chair charger cheese chicken chips chocolate classic cleaner clock
coat coffee cookie cotton cover cream cup dark deluxe desk digital dog door dress drill drink drive
edition electric extra filter food frame fresh fried frozen fruit game gift glass gloves gold grill
guitar hat headphones holder home hose hot ice jacket jeans juice kettle keyboard kit kitchen knife
lamp laptop large leather light machine mat max medium metal milk mini mirror mix monitor mouse mug
notebook oil orange organic pack pad pan pants paper pen phone pie pillow pizza plastic plate plus
portable pot power premium printer pro rack red roast rug running salad sandwich sauce screen series
set shampoo shelf shirt shoe shoes shorts silver small smart soap socks sofa soup speaker stand
standard steel stick storage super sweet table tablet tape tea tool towel toy travel ultra wallet
watch water wine wireless wooden yellow
"""
_OTHERS = """
academy account administration agency airlines airways and arts assistant association bank business
cafe club co college committee company corp corporation council credit customer data day delivery
department design development director education energy engineer engineering express finance
financial for foods free general global group health high hospital hotel house inc industries
institute insurance international league life limited llc love ltd management manager market
marketing media medical museum music network news night of office online operations order other
partners party payment plan product public research resources restaurant retail sales school science
sciences security senior service services shipping shop social software solutions sports store
studies support system systems team tech technologies technology the university with works world
"""

COMMON_WORDS = frozenset((_PLACES + _PRODUCTS + _OTHERS).split())
