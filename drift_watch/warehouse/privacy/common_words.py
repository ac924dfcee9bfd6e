"""Words that are common in the names of places, products and firms, and rare in people's."""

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
